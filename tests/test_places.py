"""Whole jobs with input from the web and the Hub, and with everything on S3."""

import gzip
import os
import signal
import subprocess
import time
import tomllib
import uuid

import pytest
from helpers import (
    ROOT,
    SAMPLE,
    cli,
    command,
    files_of,
    json_lines,
    manifest_of,
    product_of,
    read,
    write_corpus,
)
from servers import StandIn
from test_formats import WRITERS

import tokenmill
from tokenmill import TokenmillError
from tokenmill.storage import store_of

CARD = b"""---
configs:
- config_name: it
  data_files:
  - {split: train, path: "it/train-*"}
  - {split: test, path: "it/test-*"}
- config_name: en
  data_files: "en/*"
---
"""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("tokenmill.storage.retry.FIRST_WAIT_SECONDS", 1e-5)


@pytest.fixture
def clean_mc4_it(texts):
    """A repository with that dataset's names, whose first 12 files have the text."""
    name = "clean-mc4-it/c4-it{}.tfrecord-{:05}-of-{:05}.json.gz".format
    files = {
        name("", n, 1024): gzip.compress(json_lines(texts[n * 50 : (n + 1) * 50]))
        for n in range(1024)
    }
    files |= {name("-validation", n, 8): gzip.compress(json_lines(["no"])) for n in range(8)}
    with StandIn(files | {"clean_mc4_it.py": b"", "README.md": b""}, "gsarti/clean_mc4_it") as hub:
        yield hub


def on(hub, tmp_path, *arguments):
    environment = os.environ | hub.environment(tmp_path / "hf") | {"HF_TOKEN": "hf_secret"}
    return cli(*arguments, env=environment, cwd=tmp_path)


@pytest.mark.slow
def test_the_flagship_config(tmp_path, clean_mc4_it, corpus):
    hub, config = clean_mc4_it, ROOT / "configs/clean_mc4_it.toml"
    options = tomllib.loads(config.read_text())
    train = sorted(name for name in hub.files if "c4-it.tfrecord" in name)
    tokenmill.run(corpus, tmp_path / "local", config=config)

    calm = on(hub, tmp_path, "run", "--config", config)
    assert calm.returncode == 0, calm.stderr
    assert product_of(tmp_path / options["output"]) == product_of(tmp_path / "local")
    assert hub.fetches == dict.fromkeys(train, 1)
    assert hub.api_calls <= 13
    assert hub.authorizations == {"Bearer hf_secret"}

    hub.faults |= {"api": [429, 504], train[0]: [429, 504, 504], train[1]: ["cut", 504, "cut"]}
    hub.faults[train[2]] = ["cut", "whole"]
    stormy = on(hub, tmp_path, "run", "--config", config, "--output", "stormy")
    assert not any(hub.faults.values())
    assert files_of(tmp_path / "stormy") == files_of(tmp_path / options["output"])
    assert "hf_secret" not in stormy.stderr + str(manifest_of(tmp_path / "stormy"))

    hub.fetches.clear()
    hub.files["README.md"] = b"A new commit, with the same data."
    assert "up to date" in on(hub, tmp_path, "run", "--config", config).stdout
    assert not hub.fetches


def test_the_small_config(tmp_path, monkeypatch, clean_mc4_it):
    clean_mc4_it.stand_in_here(monkeypatch, tmp_path)
    tokenmill.run(output=tmp_path / "out", config=ROOT / "configs/clean_mc4_it-small.toml")
    assert list(clean_mc4_it.fetches) == ["clean-mc4-it/c4-it.tfrecord-00000-of-01024.json.gz"]


def test_a_dataset_with_a_script(tmp_path, monkeypatch, clean_mc4_it):
    url = clean_mc4_it.stand_in_here(monkeypatch, tmp_path)
    with pytest.raises(TokenmillError, match="loading script") as error:
        tokenmill.run(output=tmp_path / "out", dataset=clean_mc4_it.repository)
    assert f"'{url}/clean-mc4-it/c4-it.tfrecord-*.json.gz' (1,024 files)" in str(error.value)


def test_a_dataset_by_name(tmp_path, monkeypatch, texts, output):
    parquet = WRITERS["groups.parquet"]
    files = {f"it/test-{n}.parquet": parquet(texts[n * 300 : (n + 1) * 300]) for n in range(2)}
    files |= {"it/train-0.parquet": parquet(["no"]), "en/0.parquet": parquet(["no"])}
    with StandIn(files | {"README.md": CARD}) as hub:
        hub.stand_in_here(monkeypatch, tmp_path)
        monkeypatch.setattr("datasets.config.HF_ENDPOINT", hub.url)
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
        monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
        job = {"dataset": hub.repository, "output": tmp_path / "out", "vocab_size": 1500}
        tokenmill.run(**job, dataset_config="it", split="test")
        assert product_of(tmp_path / "out") == product_of(output)
        assert hub.fetches["it/test-0.parquet"] == 1
        for more, cause in (
            ({}, "Config name is missing"),
            ({"dataset_config": "it", "split": "tset"}, "did you mean test"),
            ({"revision": "v9"}, "no such revision"),
        ):
            with pytest.raises(TokenmillError, match=cause) as error:
                tokenmill.run(**job, overwrite=True, **more)
            assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_from_the_web(texts, name):
    with StandIn({name: WRITERS[name](texts)}) as server:
        server.faults[name] = [503, "cut", "cut", 429, "whole"]
        assert read(f"{server.url}/files/{name}") == texts


def test_credentials_in_a_url_stay_out_of_sight(tmp_path):
    with StandIn({"a.jsonl": SAMPLE.read_bytes()}) as server:
        url = server.url.replace("//", "//me:secret@") + "/files/a.jsonl?signature=secret"
        assert tokenmill.run([url, url + "2"], tmp_path / "out").documents == 48
        assert not any(b"secret" in data for data in files_of(tmp_path / "out").values())
        for faults, cause in (([403], "refused it"), ([504] * 99, "HTTP 504, 14 times in a row")):
            server.faults["a.jsonl"] = faults
            with pytest.raises(TokenmillError, match=cause) as error:
                read(url)
            assert "secret" not in str(error.value)
    with pytest.raises(TokenmillError, match="connection failed") as error:
        read(url)
    assert "secret" not in str(error.value)
    with pytest.raises(TokenmillError, match="credentials in the environment"):
        read("s3://key:secret@bucket/a.jsonl")


def test_a_url_that_shrinks_to_a_message_does_not_replace_the_corpus(tmp_path):
    with StandIn({"a.txt": b"la ruota gira\n" * 500}) as server:
        job = {"inputs": f"{server.url}/files/a.txt", "output": tmp_path, "model": "char"}
        tokenmill.run(**job)
        server.files["a.txt"] = b"Invalid API key"
        with pytest.raises(TokenmillError, match=r"6,500 bytes of text and now has 15"):
            tokenmill.run(**job)
        assert tokenmill.run(**job, on_missing="drop").documents == 1


@pytest.mark.slow
def test_a_signal_stops_a_job_that_waits_on_a_server(tmp_path):
    with StandIn({"a.jsonl": SAMPLE.read_bytes()}) as server:
        server.faults["a.jsonl"] = ["stall"]
        job = subprocess.Popen(command("run", f"{server.url}/files/a.jsonl", "--output", tmp_path))
        while not server.fetches and job.poll() is None:
            time.sleep(0.01)
        job.send_signal(signal.SIGTERM)
        assert job.wait(20) == 1  # The request itself would wait for longer.


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := f"b{uuid.uuid4().hex}"))
    return name


def download(s3, bucket, prefix, folder):
    for each in s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", []):
        if not each["Key"].endswith("/"):
            (path := folder / each["Key"].removeprefix(prefix)).parent.mkdir(
                parents=True, exist_ok=True
            )
            s3.download_file(bucket, each["Key"], path)
    return folder


@pytest.mark.slow
@pytest.mark.usefixtures("small_shards")
def test_input_work_and_output_on_s3(tmp_path, s3, bucket, texts, output):
    for number, name in enumerate(["plain.jsonl", "one.jsonl.gz", "groups.parquet"]):
        body = WRITERS[name](texts[number * 200 : (number + 1) * 200])
        s3.put_object(Bucket=bucket, Key=f"città [1]/{number} {name}", Body=body)
    job = {"inputs": f"s3://{bucket}/città [1]", "output": f"s3://{bucket}/out", "vocab_size": 1500}
    tokenmill.run(**job, work=f"s3://{bucket}/work")
    assert product_of(download(s3, bucket, "out/", tmp_path / "1")) == product_of(output)
    assert not any(
        ".tokenmill" in each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]
    )
    assert read(f"s3://{bucket}/*/[02] *") == texts[:200] + texts[400:]

    assert tokenmill.run(**job).status == "unchanged"
    s3.put_object(Bucket=bucket, Key="città [1]/3.txt", Body=b"one more")
    assert tokenmill.run(**job).written_shards == 1
    assert tokenmill.verify(job["output"]).documents == 601
    tokenmill.encode(
        write_corpus(tmp_path / "a.jsonl", texts), tmp_path / "2", tokenizer=job["output"]
    )
    assert product_of(tmp_path / "2") == product_of(output)


@pytest.mark.slow
def test_counts_on_s3(tmp_path, bucket, corpus, output):
    tokenmill.count(corpus, f"s3://{bucket}/counted")
    tokenmill.train(counts=f"s3://{bucket}/counted", output=tmp_path, vocab_size=1500)
    assert files_of(tmp_path / "tokenizer") == files_of(output / "tokenizer")


def test_a_write_that_fails_publishes_nothing(s3, bucket):
    def write_half():
        with store_of(f"s3://{bucket}/a").creating() as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0
    with pytest.raises(TokenmillError, match="absent"):
        tokenmill.run(SAMPLE, "s3://absent/out")

"""Every model, an object store and every kind of kill, on real clusters. They take half an hour."""

import signal
import uuid

import pytest
from engines import Engine, are_gone, summary_of, wait_for, wait_for_phase
from helpers import files_of, product_of
from test_places import download

import tokenmill
from tokenmill.settings.options import MODELS

pytestmark = pytest.mark.drill


@pytest.fixture(params=["flink", "spark"])
def new_cluster(request, tmp_path_factory):
    return lambda *options: Engine(request.param).cluster(tmp_path_factory.mktemp("c"), *options)


@pytest.mark.parametrize("model", MODELS)
def test_each_model(tmp_path, embedded, corpus, model):
    tokenmill.run(corpus, tmp_path / "local", model=model, vocab_size=700)
    embedded.run("run", "--output", tmp_path / "out", corpus, "--model", model, "--vocab-size", 700)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "local")


def test_the_steps_and_every_kind_of_phase(tmp_path, embedded, large):
    one = tmp_path / "one.jsonl.gz"
    one.write_bytes(b"".join(path.read_bytes() for path in sorted(large[0].iterdir())))
    embedded.run("count", "--output", tmp_path / "c", one)
    embedded.run(
        "train", "--counts", tmp_path / "c", "--output", tmp_path / "t", "--vocab-size", 1500
    )
    assert files_of(tmp_path / "t/tokenizer") == files_of(large[1] / "tokenizer")
    options = {"tokenizer": tmp_path / "t", "shuffle": 1, "pack": 512, "validation": 0.1}
    tokenmill.encode(one, tmp_path / "local", **options)
    embedded.run(
        "encode", "--output", tmp_path / "e", one, *(f"--{k}={v}" for k, v in options.items())
    )
    assert files_of(tmp_path / "e") == files_of(tmp_path / "local")


def test_workers_that_share_nothing_but_s3(tmp_path, s3, new_cluster, large):
    s3.create_bucket(Bucket=(bucket := f"b{uuid.uuid4().hex}"))
    for path in large[0].iterdir():
        s3.upload_file(path, bucket, f"in/{path.name}")
    with new_cluster() as cluster:
        hidden = tmp_path.parent  # All that the tests write, the driver's scratch included.
        mount = f"mount -t tmpfs own {hidden} && export TMPDIR={hidden}"
        cluster.install(f"""unshare --mount sh -c '{mount} && exec "$@"' -""")
        places = (
            "--work",
            f"s3://{bucket}/work",
            "--output",
            f"s3://{bucket}/out",
            f"s3://{bucket}/in",
        )
        assert cluster.run("run", *places, "--vocab-size", 1500)["processes"] > 1
    assert product_of(download(s3, bucket, "out/", tmp_path)) == product_of(large[1])


def test_a_worker_and_then_its_engine_killed_in_each_phase(tmp_path, new_cluster, large):
    def newest(cluster):
        return max(wait_for(cluster.python_workers), key=lambda worker: worker.create_time())

    def kill_python(cluster):
        newest(cluster).kill()

    def kill_java(cluster):
        newest(cluster).parent().kill()

    for number, kill in enumerate([kill_python, kill_java]):
        # Flink does not replace a task manager, so there are two to spare.
        with new_cluster("--workers", str(2 + 2 * number)) as cluster:
            output = tmp_path / kill.__name__
            job = cluster.start("run", "--output", output, large[0], "--vocab-size", 1500)
            for phase in ("count", "encode"):
                wait_for_phase(job, phase, output)
                kill(cluster)
            summary_of(job)
        assert files_of(output) == files_of(large[1])


def test_the_driver_killed_in_each_phase(tmp_path, new_cluster, large):
    arguments = "run", "--output", tmp_path, large[0], "--vocab-size", 1500
    with new_cluster() as cluster:
        for phase in ("count", "encode"):
            job = cluster.start(*arguments)
            wait_for_phase(job, phase, tmp_path)
            family = job.children(recursive=True)
            job.send_signal(signal.SIGKILL)
            job.communicate()
            assert wait_for(lambda family=family: are_gone(family), 20)
        cluster.run(*arguments)
    assert files_of(tmp_path) == files_of(large[1])

from pathlib import Path

import pytest
from helpers import ROOT, SAMPLE

import tokenmill
from tokenmill import UsageError
from tokenmill.models import model_of
from tokenmill.pipelines.runners.beam_options import make_options
from tokenmill.settings.config import make_settings
from tokenmill.settings.option import flag
from tokenmill.settings.options import OPTIONS

NEEDED = {"inputs": "a.jsonl", "output": "out"}


def test_given_options_win_over_the_file(tmp_path):
    config = tmp_path / "job.toml"
    config.write_bytes(
        b'\xef\xbb\xbfinputs = "a"\r\noutput = "b"\r\nvocab_size = 500\r\nquiet = true'
    )
    settings = make_settings("run", {"config": config, "output": "c", "quiet": False})
    assert (settings.inputs, settings.output) == (("a",), "c")
    assert (settings.vocab_size, settings.quiet) == (500, False)
    assert make_settings("count", {"config": config}).vocab_size is None
    assert make_settings("train", {"config": config, "counts": "d"}).inputs == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("vocab_sise = 5", "did you mean vocab_size"),
        ("vocab-size = 5", "did you mean vocab_size"),
        ('vocab_size = "many"', "takes a whole number"),
        ("vocab_size = true", "takes a whole number"),
        ("workers = 0", "must be from 1"),
        ("model = 'byte_bpe'", "did you mean byte-bpe"),
        ("output = ''", "takes a path"),
        ("vocab_size =", "not valid TOML"),
    ],
)
def test_a_bad_config_is_named(tmp_path, content, cause):
    (tmp_path / "job.toml").write_text(content)
    with pytest.raises(UsageError, match=f"job.toml: .*{cause}"):
        make_settings("run", {"config": tmp_path / "job.toml", **NEEDED})


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("option", ["config", "vocab"])
def test_a_url_for_a_local_file_is_not_shown(option, kind):
    url = kind("https://me:hunter2@127.0.0.1/job.toml?token=hunter2")
    with pytest.raises(UsageError, match=f"--{option} takes a path") as error:
        make_settings("run", NEEDED | {option: url})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("in_file", "given", "split"),
    [("dataset", "inputs", None), ("inputs", "inputs", "test"), ("dataset", "dataset", "test")],
)
def test_a_split_goes_with_the_kind_of_source_in_the_file(tmp_path, in_file, given, split):
    (config := tmp_path / "job.toml").write_text(f'{in_file} = "a/b"\nsplit = "test"')
    assert make_settings("run", {"config": config, given: "c/d", "output": "o"}).split == split


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("run", {"output": "out"}, "needs an INPUT"),
        ("run", {"inputs": "a"}, "needs --output"),
        ("encode", NEEDED, "needs --tokenizer"),
        ("count", NEEDED | {"vocab_size": 500}, "not an option of `count`"),
        ("train", NEEDED | {"counts": "c"}, "not both"),
        ("run", NEEDED | {"vocab_size": 260}, "at least 261"),
        ("run", NEEDED | {"dataset": "a/b"}, "either INPUT or --dataset"),
        ("run", NEEDED | {"revision": "v2"}, "goes with --dataset"),
        ("run", NEEDED | {"encoding": "rot13"}, "unknown"),
        ("run", NEEDED | {"delimiter": "::"}, "one ASCII character"),
        ("run", NEEDED | {"separator": "-", "document": "file"}, "not both"),
        ("run", NEEDED | {"pack": 8, "format": "bin"}, "--pack is for Parquet"),
        ("run", NEEDED | {"pack": 8, "keep": "id"}, "a row for each document"),
        (
            "encode",
            NEEDED | {"format": "megatron", "add_eos": False, "tokenizer": "t"},
            "leave out --no-add-eos",
        ),
        ("run", NEEDED | {"pack": 8, "shard_size": 7}, "at least one row"),
        ("run", NEEDED | {"shuffle": 0, "on_missing": "keep"}, "rewrites every shard"),
        ("run", NEEDED | {"validation": 0.1, "validation_inputs": "v"}, "not both"),
        ("run", NEEDED | {"train_sample": 0}, "above 0"),
        ("train", {"counts": "c", "output": "o", "limit": 5}, "when you count"),
    ],
)
def test_wrong_calls(command, options, cause):
    with pytest.raises(UsageError, match=cause):
        model_of(make_settings(command, options))


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda p: p.name)
def test_the_example_configs(config):
    settings = make_settings("run", {"config": config})
    assert settings.extend or model_of(settings).word_rule.cuts


def test_every_option_is_documented():
    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in OPTIONS if f"`{flag(name)}" not in manual] == []


def test_beam_options_win_over_ours_and_add_to_our_lists(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text("[beam]\ndirect_num_workers = 5\nstreaming = true")
    flags = ["direct_num_workers=3", "experiment=b", "experiment=c", "parallelism=7"]
    given = make_settings("run", NEEDED | {"config": config, "beam": flags}).beam
    ours = {"direct_num_workers": 1, "experiments": ["a"], "parallelism": 2}
    options = make_options(ours, given).get_all_options()
    chosen = [options[name] for name in (*ours, "streaming")]
    assert chosen == [3, ["a", "b", "c"], 7, True]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("direct_num_workerz=2", "did you mean direct_num_workers"),
        ("direct_num_workers=many", "cannot be 'many'"),
        ("flink_master=localhost:8081", "needs --runner FlinkRunner"),
        ("s3_secret_access_key=hunter2", "holds a credential"),
        ("environment_options=process_variables=AWS_SECRET_ACCESS_KEY=hunter2", "a credential"),
    ],
)
def test_wrong_beam_options(tmp_path, option, cause):
    with pytest.raises(UsageError, match=cause) as error:
        tokenmill.run(SAMPLE, tmp_path, beam=option)
    assert "hunter2" not in str(error.value)

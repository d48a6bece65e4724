import signal

import pytest
from helpers import prose, write_corpus
from hypothesis import HealthCheck, settings
from servers import s3_server

import tokenmill

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the jobs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def texts():
    return prose(documents=600, seed=0)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("corpus")
    for number, name in enumerate(["a.jsonl", "b.json.gz", "c.ndjson"]):
        write_corpus(folder / name, texts[number * 200 : (number + 1) * 200])
    return folder


@pytest.fixture(scope="session")
def output(tmp_path_factory, corpus):
    """The main job's output. Tests only read it."""
    folder = tmp_path_factory.mktemp("output")
    tokenmill.run(corpus, folder, vocab_size=1500, quiet=True)
    return folder


@pytest.fixture
def small_shards(monkeypatch):
    """Makes a small corpus span many shards, blocks and dictionaries."""
    monkeypatch.setattr("tokenmill.corpus.plan._SMALLEST_BYTES", 1000)
    monkeypatch.setattr("tokenmill.corpus.blocks.BLOCK_BYTES", 2048)
    monkeypatch.setattr("tokenmill.corpus.formats.json._FEW_BYTES", 200)
    monkeypatch.setattr("tokenmill.corpus.formats.json._RETRY_BYTES", 500)
    monkeypatch.setattr("tokenmill.tokenization.chunking.DICTIONARY_BYTES", 40_000)
    monkeypatch.setattr("tokenmill.corpus.plan._SHARDS", 8)
    monkeypatch.setattr("tokenmill.counts.tasks._TEXT_FOR_EACH_PARTITION", 50_000)


@pytest.fixture(scope="session")
def s3():
    """A client of an S3 server on loopback, at which the environment now points."""
    with s3_server() as (client, environment), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield client

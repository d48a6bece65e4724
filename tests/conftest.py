import gc
import signal
from types import MethodType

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

gc.set_threshold(
    100_000
)  # As the command does. A full collection takes long among so many modules.


@pytest.fixture(scope="session", autouse=True)
def _signatures_read_once():
    """Beam reads the signature of each method of each DoFn many times: a fifth of a tiny job."""
    from apache_beam.transforms import core

    read, known = core.get_function_args_defaults, {}

    def read_once(function):
        if not isinstance(function, MethodType):
            return read(function)
        if function.__func__ not in known:
            known[function.__func__] = read(function)
        return tuple(map(list, known[function.__func__]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(core, "get_function_args_defaults", read_once)
        yield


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

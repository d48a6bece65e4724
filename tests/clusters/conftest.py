import socket

import pytest
from engines import Engine
from helpers import prose, write_corpus

import tokenmill


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "Run these through scripts/test-clusters."


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A corpus of several shards, and its output from the local runner."""
    folder, texts = tmp_path_factory.mktemp("large"), prose(2000, seed=1)
    for number in range(8):
        write_corpus(folder / f"in/{number}.jsonl.gz", texts[number:] * 10)
    tokenmill.run(folder / "in", folder / "out", vocab_size=1500, quiet=True)
    return folder / "in", folder / "out"


@pytest.fixture(params=["flink", "spark"])
def embedded(request):
    return Engine(request.param)


@pytest.fixture(scope="module", params=["flink", "spark"])
def shared_cluster(request, tmp_path_factory):
    with Engine(request.param).cluster(tmp_path_factory.mktemp("cluster")) as engine:
        yield engine


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.install()
    return shared_cluster

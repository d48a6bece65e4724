"""Real clusters of two workers."""

import os
import shutil
import signal

import psutil
import pytest
import requests
from engines import are_gone, endless_job, listeners, wait_for, wait_for_phase
from helpers import ROOT, SAMPLE, check_the_example, files_of, json_lines, saved

from tokenmill.errors import TokenmillError
from tokenmill.pipelines.runners.session import CANCELLED

pytestmark = pytest.mark.cluster

FLINK, SPARK = "http://127.0.0.1:8081", "http://127.0.0.1:8080"
OTHER_ADDRESS = "127.0.0.2"
"""Stands for the address by which other hosts reach the driver's machine."""


def live_jobs(cluster):
    """The state of each job that has not ended, by its id."""
    if cluster.name == "flink":
        jobs = requests.get(f"{FLINK}/jobs/overview").json()["jobs"]
        return {job["jid"]: job["state"] for job in jobs if job["end-time"] < 0}
    return {app["id"]: app["state"] for app in requests.get(f"{SPARK}/json/").json()["activeapps"]}


def test_the_local_result_after_an_interruption_and_what_listens(tmp_path, cluster, large):
    arguments = "--output", tmp_path, large[0], "--vocab-size", 1500
    with listeners() as listening:
        job = cluster.start("run", *arguments, env=os.environ | {"SPARK_LOCAL_IP": OTHER_ADDRESS})
        wait_for_phase(job, "count", tmp_path)
        assert list(live_jobs(cluster).values()) == ["RUNNING"]
        job.send_signal(signal.SIGINT)
        assert "interrupted" in job.communicate(timeout=30)[1]
        assert wait_for(lambda: not live_jobs(cluster), 30)

        assert cluster.run("run", *arguments)["processes"] > 1
    assert files_of(tmp_path) == files_of(large[1])
    assert list(listening) == ["127.0.0.1"]


def test_a_cancelled_job_and_what_other_hosts_can_reach(tmp_path, cluster):
    # This is how Spark's driver listens when the master is on another host.
    reachable = {"job_server_jvm_properties": f"-Dspark.driver.host={OTHER_ADDRESS}"}
    with (
        listeners() as listening,
        cluster.session(**reachable) as session,
        endless_job(session, tmp_path / "begun") as (name, job),
    ):
        workers, (job_id,) = cluster.python_workers(), live_jobs(cluster)
        if cluster.name == "flink":  # As its web UI does.
            requests.patch(f"{FLINK}/jobs/{job_id}?mode=cancel")
        else:
            session.engine.cancel(name)
        assert repr(job.exception(60)) == repr(RuntimeError(CANCELLED))
    assert wait_for(lambda: are_gone(workers), 30)
    del listening["127.0.0.1"]
    remaining = {"flink": {}, "spark": {OTHER_ADDRESS: 2}}  # The driver and its block manager.
    assert {address: len(ports) for address, ports in listening.items()} == remaining[cluster.name]


def test_a_job_ends_with_its_job_server_and_no_sooner(tmp_path, cluster):
    """A killed driver takes its job server with it, which test_embedded.py shows."""
    patience = 5
    config = f"client.heartbeat.interval: 500\nclient.heartbeat.timeout: {patience}000"
    options = {"flink_conf_dir": saved(tmp_path, "config.yaml", config.encode()).parent}
    with (
        cluster.session(**options if cluster.name == "flink" else {}) as session,
        endless_job(session, tmp_path / "begun") as (_, job),
    ):
        with pytest.raises(TimeoutError):
            job.result(patience + 2 if cluster.name == "flink" else 0)
        assert list(live_jobs(cluster).values()) == ["RUNNING"]
        workers, family = cluster.python_workers(), psutil.Process().children(recursive=True)
        (java,) = (process for process in family if process.name() == "java")
        java.kill()
        assert isinstance(job.exception(30), TokenmillError)
        assert wait_for(lambda: not live_jobs(cluster) and are_gone(workers), 60)


def test_a_pipeline_of_ones_own(tmp_path, cluster):
    check_the_example(tmp_path, cluster.runner, *cluster.beam)


def test_a_bad_record_is_one_line(tmp_path, cluster):
    path = saved(tmp_path, "a.jsonl", json_lines(["a"]) + b"{")
    assert "a.jsonl, line 2: broken JSON" in cluster.error(
        "count", "--output", tmp_path / "o", path
    )


def test_a_node_without_tokenmill(tmp_path, cluster):
    (cluster.folder / "bin/tokenmill-worker").unlink()
    assert "has no `tokenmill-worker`" in cluster.error("run", "--output", tmp_path, SAMPLE)
    assert wait_for(lambda: not live_jobs(cluster), 30)


def test_a_node_with_another_release(tmp_path, cluster):
    other = shutil.copytree(ROOT / "tokenmill", tmp_path / "other/tokenmill")
    with (other / "version.py").open("a") as file:
        file.write("__version__ = '0.0.1'\n")
    cluster.install(f"env PYTHONPATH={other.parent}")
    error = cluster.error("run", "--output", tmp_path / "out", SAMPLE)
    assert "has tokenmill 0.0.1; install" in error


def test_a_node_with_a_disk_of_its_own(tmp_path, cluster):
    cluster.install(f"""unshare --mount sh -c 'mount -t tmpfs own {tmp_path} && exec "$@"' -""")
    error = cluster.error("run", "--output", tmp_path / "out", SAMPLE)
    assert f"does not see {tmp_path}/out. Every node must share it" in error
    assert not (tmp_path / "out").exists()

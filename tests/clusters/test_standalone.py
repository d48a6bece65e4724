"""Real clusters of two workers."""

import shutil
import signal

import pytest
import requests
from engines import wait_for, wait_for_phase
from helpers import ROOT, SAMPLE, check_the_example, files_of, json_lines, saved

pytestmark = pytest.mark.cluster


def job_states(cluster):
    if cluster.name == "flink":
        jobs = requests.get("http://127.0.0.1:8081/jobs/overview").json()["jobs"]
        return [job["state"] for job in jobs if job["end-time"] < 0]
    return [
        app["state"] for app in requests.get("http://127.0.0.1:8080/json/").json()["activeapps"]
    ]


def test_the_local_result_after_an_interruption(tmp_path, cluster, large):
    arguments = "run", "--output", tmp_path, large[0], "--vocab-size", 1500
    job = cluster.start(*arguments)
    wait_for_phase(job, "count", tmp_path)
    assert job_states(cluster) == ["RUNNING"]
    job.send_signal(signal.SIGINT)
    assert "interrupted" in job.communicate(timeout=30)[1]
    assert wait_for(lambda: not job_states(cluster), 30)

    assert cluster.run(*arguments)["processes"] > 1
    assert files_of(tmp_path) == files_of(large[1])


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
    assert wait_for(lambda: not job_states(cluster), 30)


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

"""Flink and Spark inside the job server, with nothing but Java."""

import ipaddress
import os
import signal

import psutil
import pytest
from engines import are_gone, summary_of, wait_for, wait_for_phase
from helpers import SAMPLE, files_of, saved
from servers import StandIn

pytestmark = pytest.mark.cluster


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def test_the_local_result_from_several_processes(tmp_path, embedded, large):
    own = {"flink": "disable_metrics=true", "spark": "enable_spark_metric_sinks=false"}
    embedded.beam.append(own[embedded.name])
    job = embedded.start("run", "--output", tmp_path, large[0], "--vocab-size", 1500)
    wait_for_phase(job, "count", tmp_path)
    (java,) = (process for process in job.children(recursive=True) if process.name() == "java")
    listening = [c for c in java.net_connections() if c.status == psutil.CONN_LISTEN]
    wait_for_phase(job, "encode", tmp_path)
    family = job.children(recursive=True)
    assert java in family
    assert summary_of(job)["processes"] > 1
    assert files_of(tmp_path) == files_of(large[1])
    assert are_gone(family)
    # The job and artifact services, and six for each Python worker: docs/clusters.md lists them.
    workers = 4 if embedded.name == "spark" else 2  # Those of the check linger for some seconds.
    assert sum(not is_loopback(each.laddr.ip) for each in listening) <= 2 + workers * 6

    no_java = ["--beam", "job_server_java_launcher=none"]
    again = embedded.run("run", *no_java, "--output", tmp_path, large[0], "--vocab-size", 1500)
    assert again["status"] == "unchanged"


def test_a_killed_driver_leaves_no_process_and_no_scratch(tmp_path, embedded, large):
    (scratch := tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    job = embedded.start("count", "--output", tmp_path / "out", large[0], env=environment)
    wait_for_phase(job, "count", tmp_path / "out")
    family = job.children(recursive=True)
    job.send_signal(signal.SIGKILL)
    job.communicate()
    assert wait_for(lambda: are_gone(family), 20)
    assert not list(scratch.iterdir())


def test_what_is_missing_is_named(tmp_path, embedded):
    def error(option, **options):
        return embedded.error(
            "run", "--beam", option, "--output", tmp_path / "o", SAMPLE, **options
        )

    jar = f"{embedded.name}_job_server_jar"
    assert "install Java 17" in error("job_name=a", env=os.environ | {"PATH": ""})
    assert "did you mean job_name" in error("job_nmae=a")
    assert "is not there; build one" in error(f"{jar}=gone.jar")
    assert "is not a jar" in error(f"{jar}={saved(tmp_path, 'a.jar', b'<html>')}")
    with StandIn({}) as mirror:
        assert "could not be fetched" in error(f"{jar}={mirror.url}/files/gone.jar")
    master = {"flink": "flink_master=127.0.0.1:9", "spark": "spark_master_url=spark://127.0.0.1:9"}
    assert "127.0.0.1:9; start it" in error(master[embedded.name])
    assert not (tmp_path / "o").exists()

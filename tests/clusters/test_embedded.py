"""Flink and Spark inside the job server, with nothing but Java."""

import os
import signal
import socket
import zipfile

import apache_beam as beam
import psutil
import pytest
from engines import are_gone, endless_job, listeners, summary_of, wait_for, wait_for_phase
from helpers import ROOT, SAMPLE, files_of, saved
from servers import StandIn

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.pipelines.runners.loopback import SERVER_FACTORY, loopback_jar
from tokenmill.pipelines.runners.session import CANCELLED, run_to_the_end
from tokenmill.system.tether import tethered

pytestmark = pytest.mark.cluster


def test_the_local_result_from_several_processes_on_loopback(tmp_path, embedded, large):
    own = {"flink": "disable_metrics=true", "spark": "enable_spark_metric_sinks=false"}
    embedded.beam.append(own[embedded.name])
    with listeners() as listening:
        job = embedded.start("run", "--output", tmp_path, large[0], "--vocab-size", 1500)
        wait_for_phase(job, "count", tmp_path)
        (java,) = (process for process in job.children(recursive=True) if process.name() == "java")
        wait_for_phase(job, "encode", tmp_path)
        family = job.children(recursive=True)
        assert java in family
        assert summary_of(job)["processes"] > 1
    assert files_of(tmp_path) == files_of(large[1])
    assert are_gone(family)
    assert list(listening) == ["127.0.0.1"]
    assert len(listening["127.0.0.1"]) >= 2 + 2 * 6  # The job server's, and each Python worker's.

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


def test_a_session_goes_on_after_a_job_is_cancelled(tmp_path, embedded):
    # Neither of these takes Flink off loopback.
    config = saved(tmp_path, "config.yaml", b"taskmanager:\n  numberOfTaskSlots: 2")
    options = {"flink": {"flink_master": "[auto]", "flink_conf_dir": config.parent}, "spark": {}}
    with listeners() as listening, embedded.session(**options[embedded.name]) as session:
        with endless_job(session, tmp_path / "begun") as (name, job):
            family = psutil.Process().children(recursive=True)
            session.engine.cancel(name)
            assert repr(job.exception(30)) == repr(RuntimeError(CANCELLED))
        assert wait_for(lambda: are_gone(family), 20)

        (pipeline := session.pipeline("fails")) | beam.Impulse() | beam.Map(lambda _: 1 / 0)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            run_to_the_end(pipeline)
    assert list(listening) == ["127.0.0.1"]


def test_a_job_server_of_ones_own(tmp_path, embedded):
    with pytest.raises(TokenmillError, match=r"No job server answers at 127\.0\.0\.1:8099"):
        embedded.session(job_endpoint="127.0.0.1:8099")

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 8099)) == 0

    packages = "java.lang", "java.util", "java.nio", "sun.nio.ch", "java.lang.invoke"
    java = ["java", *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in packages)]
    java += [f"-Djava.io.tmpdir={tmp_path}", "-XX:TieredStopAtLevel=1"]
    with tethered([*java, "-jar", embedded.jar, "--expansion-port=-1"], tmp_path):
        wait_for(is_up)
        with pytest.raises(UsageError, match="did you mean job_name"):
            embedded.session(job_endpoint="127.0.0.1:8099", job_nmae="a")
        with (
            embedded.session(job_endpoint="127.0.0.1:8099") as session,
            endless_job(session, tmp_path / "begun") as (name, job),
        ):
            session.engine.cancel(name)
            assert repr(job.exception(30)) == repr(RuntimeError(CANCELLED))
        assert is_up()


def test_the_copy_of_a_jar_is_kept_until_the_jar_changes(tmp_path):
    with zipfile.ZipFile(ROOT / "job-server/target/flink-job-server.jar") as real:
        factory = real.read(SERVER_FACTORY)

    def copy_of_jar(*names):
        with zipfile.ZipFile(tmp_path / "a.jar", "w") as jar:
            for name in (SERVER_FACTORY, *names):
                jar.writestr(name, factory)
        os.utime(tmp_path / "a.jar", (len(names), len(names)))
        return loopback_jar(tmp_path / "a.jar", tmp_path)

    first = copy_of_jar().stat().st_ino
    assert copy_of_jar().stat().st_ino == first
    with zipfile.ZipFile(copy_of_jar("new")) as copy:
        assert copy.namelist() == ["new", SERVER_FACTORY]
    assert len(list(tmp_path.iterdir())) == 2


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
    zipfile.ZipFile(tmp_path / "empty.jar", "w").close()
    assert "can keep on loopback; build one" in error(f"{jar}={tmp_path}/empty.jar")
    with StandIn({}) as mirror:
        assert "could not be fetched" in error(f"{jar}={mirror.url}/files/gone.jar")
    master = {"flink": "flink_master=127.0.0.1:9", "spark": "spark_master_url=spark://127.0.0.1:9"}
    assert "127.0.0.1:9; start it" in error(master[embedded.name])
    assert not (tmp_path / "o").exists()

"""The commands, each of which wires the transforms into Beam jobs."""

from tokenmill.pipelines.count import count
from tokenmill.pipelines.encode import encode
from tokenmill.pipelines.run import run
from tokenmill.pipelines.runner import local_pipeline
from tokenmill.pipelines.train import train

__all__ = ["PIPELINES", "local_pipeline"]

PIPELINES = {"run": run, "count": count, "train": train, "encode": encode}

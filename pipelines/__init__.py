"""The commands, each of which wires the transforms into Beam jobs."""

from tokenmill.pipelines import count, encode, run, train
from tokenmill.pipelines.runner import local_pipeline

__all__ = ["PIPELINES", "local_pipeline"]

PIPELINES = {"run": run.run, "count": count.count, "train": train.train, "encode": encode.encode}

"""The commands that run on Beam, each of which wires the transforms into its jobs."""

from tokenmill.pipelines.runners.local import local_pipeline
from tokenmill.pipelines.runners.session import open_pipeline

__all__ = ["local_pipeline", "open_pipeline"]

"""The commands that run on Beam, each of which wires the transforms into its jobs."""

from tokenmill.pipelines.runner import local_pipeline

__all__ = ["local_pipeline"]

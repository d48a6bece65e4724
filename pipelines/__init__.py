"""The commands that run on Beam, each of which wires the transforms into its jobs."""

from tokenmill.pipelines.runners.session import open_pipeline

__all__ = ["open_pipeline"]

"""The version of this release."""

import sys

__version__ = "0.2.0"

PYTHON = "{}.{}".format(*sys.version_info)
PYTHON_VARIABLE = "TOKENMILL_PYTHON"
"""Gives workers the driver's Python version. A worker with another exits with the status below."""
WRONG_PYTHON_STATUS = 78
OURS_VARIABLE = "TOKENMILL_OWN_STEPS"
"""It tells a worker that the pipeline has no step of a user's, which might need any library."""

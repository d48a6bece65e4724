"""The version of this release."""

import sys

__version__ = "0.2.0"

PYTHON = "{}.{}".format(*sys.version_info)
PYTHON_VARIABLE = "TOKENMILL_PYTHON"
"""It tells a worker the driver's `PYTHON`. One that has another ends with this status."""
WRONG_PYTHON_STATUS = 78
OURS_VARIABLE = "TOKENMILL_OWN_STEPS"
"""It tells a worker that the pipeline has no step of a user's, which might need any library."""

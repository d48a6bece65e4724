"""`tokenmill-worker`, the command by which Flink and Spark start Python on a node."""

import argparse
import os
import sys
import threading
import time
import traceback
from typing import NoReturn

from tokenmill.system.startup import quick_start
from tokenmill.version import (
    OURS_VARIABLE,
    PYTHON,
    PYTHON_VARIABLE,
    WRONG_PYTHON_STATUS,
    __version__,
)


def main() -> NoReturn:
    parser = argparse.ArgumentParser(
        prog="tokenmill-worker",
        description="Flink and Spark run this. With no arguments, it checks this node.",
    )
    parser.add_argument("--id")
    parser.add_argument("--provision_endpoint")
    arguments, _ = parser.parse_known_args()
    if os.environ.get(PYTHON_VARIABLE, PYTHON) != PYTHON:  # Pickled code needs the same Python.
        sys.exit(WRONG_PYTHON_STATUS)
    with quick_start(lean=OURS_VARIABLE in os.environ):
        from tokenmill.pipelines.runners.harness import serve
    if not arguments.provision_endpoint:
        print(f"This node is ready, with tokenmill {__version__} on Python {PYTHON}.")
        sys.exit()

    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    status = 0
    try:
        serve(arguments.id, arguments.provision_endpoint)
    except Exception:
        traceback.print_exc()
        status = 1
    os._exit(status)  # Without waiting for tasks: the engine no longer wants their results.


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    main()

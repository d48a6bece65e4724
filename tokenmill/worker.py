"""`tokenmill-worker`, the command by which Flink and Spark start Python on a node."""

import argparse
import os
import sys
import threading
import time
from typing import NoReturn

from tokenmill.startup import quick_imports
from tokenmill.version import PYTHON, PYTHON_VARIABLE, WRONG_PYTHON_STATUS


def main() -> NoReturn:
    parser = argparse.ArgumentParser(
        prog="tokenmill-worker", description="Flink and Spark run this; it is not for people."
    )
    parser.add_argument("--id", required=True)
    parser.add_argument("--provision_endpoint", required=True)
    arguments, _ = parser.parse_known_args()
    if os.environ.get(PYTHON_VARIABLE, PYTHON) != PYTHON:  # Pickled code would crash it.
        sys.exit(WRONG_PYTHON_STATUS)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    with quick_imports():
        from tokenmill.pipelines.runners.harness import serve
    try:
        serve(arguments.id, arguments.provision_endpoint)
    finally:
        os._exit(0)  # A task that is still running has no one to answer to.


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    main()

"""Python in a process of its own, with a feature cache that starts empty."""

import os
import subprocess
import sys
import time
from pathlib import Path


def start(folder: Path, *arguments: object, python: str = sys.executable) -> subprocess.Popen[bytes]:
    """Start Python on this checkout's code, in a folder that also holds its feature cache."""
    checkout = Path(__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": str(checkout), "RUMORSIFT_CACHE": str(folder / "cache")}
    return subprocess.Popen([python, *map(str, arguments)], cwd=folder, env=environment, stdout=sys.stderr)


def seconds_to_run(folder: Path, *arguments: object, python: str = sys.executable) -> float:
    """Do as ``start``, and return how long the process took."""
    started = time.perf_counter()
    status = start(folder, *arguments, python=python).wait()
    if status:
        sys.exit(f"This failed: python {' '.join(map(str, arguments))}")
    return time.perf_counter() - started

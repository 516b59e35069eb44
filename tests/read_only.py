"""Running a command on a folder that it may not write to, even where the tests run as root."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

from tests.support import contents, run_child

CAPABILITY_VERSION = 0x20080522


def run_read_only(folder, *arguments):
    """Run a command while the folder is read-only. Check that it works and changes nothing. Return its output."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's permissions and capabilities")
    before = contents(folder)
    modes = {path: path.stat().st_mode for path in [Path(folder), *Path(folder).rglob("*")]}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        status = run_child(arguments, prepare=[_obey_permissions], CHILD_OUTPUT="output.txt")
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    assert status == 0
    assert contents(folder) == before
    return Path("output.txt").read_text()


def _obey_permissions():
    """Give up root's capabilities. Unlike a change of user, that leaves the tests' other files in reach."""
    if os.geteuid() == 0:
        header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
        no_capabilities = (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, no_capabilities) == 0

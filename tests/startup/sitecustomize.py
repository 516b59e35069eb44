"""What every process of a test does first. ``conftest`` imports it, and has child processes find it as they start."""

import gc
import os
import sqlite3
import sys
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader

gc.set_threshold(50_000)  # walking torch's objects again and again takes a third of the time of importing them

# The page's learner gives way to other programs, so a test that waits for it would wait for every other test too.
os.nice = lambda _: 0

# Waiting for the disk guards against a cut in power alone: a killed process has lost no write either way.
os.fsync = lambda _: None
_connect = sqlite3.connect


def _connect_without_waiting(*arguments, **options):
    database = _connect(*arguments, **options)
    with suppress(sqlite3.DatabaseError):  # a damaged file is for the caller to find
        sqlite3.Connection.execute(database, "PRAGMA synchronous = OFF")
    return database


sqlite3.connect = _connect_without_waiting

# The tests expect the CPU's results, and GitHub's Macs report a GPU that they often cannot use.
os.environ |= {"DISABLE_MPS": "1", "CUDA_VISIBLE_DEVICES": "-1"}


class _FakedProcessor(SourceFileLoader):
    """Loads ``torch.cpu``, and has it report bfloat16 as ``FAKE_BFLOAT16`` says. It imports nothing by itself."""

    @classmethod
    def find_spec(cls, name, path, target=None):
        if name != "torch.cpu":
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module):
        super().exec_module(module)
        has_bfloat16 = {"on": True, "off": False}[os.environ["FAKE_BFLOAT16"]]
        capabilities = {**module.get_capabilities(), "avx512_bf16": has_bfloat16, "amx_bf16": has_bfloat16}
        module.get_capabilities = lambda: capabilities


if os.environ.get("FAKE_BFLOAT16"):
    if os.environ["FAKE_BFLOAT16"] not in ("on", "off"):
        raise ValueError("FAKE_BFLOAT16 must be on or off")
    sys.meta_path.insert(0, _FakedProcessor)

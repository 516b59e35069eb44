"""Build a misinformation detector for a new event from very few labels."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

# Nothing leaves the machine unasked. The libraries read these when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

if TYPE_CHECKING:
    from rumorsift.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Import the public names on first use: torch takes seconds to load, and ``--help`` needs none of it."""
        is_public = name == "__all__" or not (name.startswith("_") or find_spec(f"rumorsift.{name}"))
        if is_public:
            api = import_module("rumorsift.api")
            if hasattr(api, name):
                return getattr(api, name)
        raise AttributeError(f"module 'rumorsift' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")

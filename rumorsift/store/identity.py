"""What makes two runs the same run."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from datamodules.errors import require

# A run may be resumed with other values for these. The data's checksums stand in for its path.
NO_EFFECT_ON_RESULTS = re.compile(
    r"(energy|wandb|tsne|stream\.stop_after|data\.(path|test_path|source|encoding|author|url)"
    r"|active\.(budget|settle|oracle\.(format|folder|overrule))"
    r"|trainer\.(accelerator|devices|num_nodes|logger|profiler|default_root_dir"
    r"|log_every_n_steps|enable_(progress_bar|model_summary|checkpointing)))(\.|$)"
)


@dataclass(frozen=True)
class Identity:
    """The settings that affect results, under their dotted names, and the data's checksums.

    Attributes:
        settings: All of those settings.
        changed: The names of those that are not at their defaults. Only these go into the hash, so that a release
            that adds a setting still finds, and resumes, the folders of earlier ones.
        digests: Checksums of the target's posts and of the source's and, in a simulation, of the user's own code.
    """

    settings: dict[str, Any]
    changed: list[str]
    digests: dict[str, str]

    @classmethod
    def of(cls, resolved: Mapping[str, Any], changed: Mapping[str, Any], digests: Mapping[str, str]) -> Self:
        """Make one from nested settings: all of them, and those that are not defaults."""
        settings = _affecting_results(resolved)
        if "model.use_time" in settings:  # null differs from false, which was the default, only in a live pool
            settings["model.use_time"] = bool(settings["model.use_time"])
        return cls(settings, sorted(_affecting_results(changed)), dict(digests))

    @property
    def hash(self) -> str:
        return short_hash([{name: self.settings.get(name) for name in self.changed}, self.digests])

    @property
    def start_key(self) -> str:
        """A hash that is the same for runs that can share their pre-training."""
        settings = {name: self.settings.get(name) for name in self.changed if not name.startswith("active")}
        return short_hash([settings, self.without_code().digests])

    def without_code(self) -> Self:
        """Return it without the checksum of the user's own classes."""
        return replace(self, digests={name: digest for name, digest in self.digests.items() if name != "code"})

    def require_same(self, stored: "Identity", folder: Path) -> None:
        """Refuse a folder that was made with other settings or data, naming the difference."""
        names = {*self.changed, *stored.changed, *(self.settings.keys() & stored.settings.keys())}
        # As text, because 1 is one post and 1.0 is all of them.
        there, here = ({name: json.dumps(side.settings.get(name)) for name in sorted(names)} for side in (stored, self))
        differences = [
            f"{name} is {there[name]} there and {here[name]} here" for name in here if here[name] != there[name]
        ]
        if not differences and self.without_code().digests != stored.without_code().digests:
            differences = ["the corpus's posts, labels or times have changed"]
        checksums = {side.digests["code"] for side in (self, stored) if "code" in side.digests}
        if not differences and len(checksums) > 1:
            differences = ["the code of your own classes has changed"]
        require(not differences, f"{folder} holds another run: {'; '.join(differences[:4])}. Give another --run_dir")


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings under the dotted names that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = prefix if key in ("class_path", "init_args") else f"{prefix}.{key}".lstrip(".")
        flat |= flattened(value, name) if isinstance(value, dict) else {name: value}
    return flat


def _affecting_results(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return, flattened, the settings that decide a run's picks and predictions."""
    return {name: value for name, value in flattened(settings).items() if not NO_EFFECT_ON_RESULTS.match(name)}


def short_hash(value: object) -> str:
    """Return eight characters that name any plain value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]

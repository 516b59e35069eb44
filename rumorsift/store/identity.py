"""What makes two runs the same run."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from rumorsift.store.code import CODE, code_checksums
from rumorsift_core.errors import require

# A run may be resumed with other values for these. The data's checksums stand in for its path.
NO_EFFECT_ON_RESULTS = re.compile(
    r"(energy|wandb|tsne|stream\.stop_after|data\.(path|test_path|source|encoding|author|url)"
    r"|active\.(budget|settle|oracle\.(format|folder|overrule))"
    r"|trainer\.(accelerator|devices|num_nodes|logger|profiler|default_root_dir"
    r"|log_every_n_steps|enable_(progress_bar|model_summary|checkpointing)))(\.|$)"
)
CALLBACKS = "trainer.callbacks"
CALLBACK_KEY = re.compile(r"trainer\.callbacks\.[^.]+\.[^.]+\.")


@dataclass(frozen=True)
class Identity:
    """The settings that affect results, under their dotted names, and the data's checksums.

    Attributes:
        settings: All of those settings. A simulation's include the checksums of the user's own code.
        changed: The names of those that are not at their defaults. Only these go into the hash, so that a release
            that adds a setting still finds, and resumes, the folders of earlier ones.
        digests: Checksums of the target's posts and of the source's.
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

    def with_code(self, config: Mapping[str, Any]) -> Self:
        """Return it with the checksums of the user's own classes among those that the config names."""
        checksums = code_checksums(config)
        return replace(self, settings=self.settings | checksums, changed=sorted([*self.changed, *checksums]))

    @property
    def hash(self) -> str:
        return short_hash([{name: self.settings.get(name) for name in self.changed}, self.digests])

    @property
    def start_key(self) -> str:
        """A hash that is the same for runs that can share their pre-training."""
        return short_hash([{n: self.settings.get(n) for n in self.changed if not n.startswith("active")}, self.digests])

    def with_callbacks_apart(self) -> Self:
        """Return it with each setting of each callback under a name of its own, for people to read."""
        callbacks = self.settings.get(CALLBACKS)
        if not isinstance(callbacks, list):
            return self
        settings = self.settings.copy()
        names: list[str] = []
        for callback in callbacks:
            name = callback["class_path"].rpartition(".")[2]
            if name in names:
                name += f"-{len(names) + 1}"
            names.append(name)
            arguments = {key: value for key, value in callback.items() if key != "class_path"}
            settings |= flattened(arguments, f"{CALLBACKS}.{name}")
        return replace(self, settings=settings | {CALLBACKS: names})

    def require_same(self, stored: "Identity", folder: Path, but_for: tuple[str, ...] = ()) -> None:
        """Refuse a folder that was made with other settings or data, naming the difference.

        Settings whose names start as one of ``but_for`` may differ.
        """
        ours = self.with_callbacks_apart().settings
        theirs = stored.with_callbacks_apart().settings
        names = {*self.changed, *stored.changed, *(ours.keys() & theirs.keys())}
        # A release may give a callback a new argument, but the keys within an argument are the user's.
        names |= set(filter(CALLBACK_KEY.match, ours | theirs))
        # A side without a checksum of the code takes any: it may be a person's run, or be only scoring.
        names -= {name for name in ours.keys() ^ theirs.keys() if name.endswith(CODE)}
        compared = sorted(name for name in names if not name.startswith(but_for))
        # As text, because 1 is one post and 1.0 is all of them.
        there = {name: json.dumps(theirs.get(name)) for name in compared}
        here = {name: json.dumps(ours.get(name)) for name in compared}
        differences = [
            f"{name} is {there[name]} there and {here[name]} here" for name in here if here[name] != there[name]
        ]
        if not differences and self.digests != stored.digests:
            differences = ["the corpus's posts, labels or times have changed"]
        if differences and all(CODE in difference for difference in differences):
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

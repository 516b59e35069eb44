"""What makes two runs the same run."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from rumorsift_core.errors import require
from rumorsift_core.options import option

# A run may be resumed with other values for these. The data's checksums stand in for its path.
NO_EFFECT_ON_RESULTS = re.compile(
    r"(energy|wandb|tsne|llm\.url|stream\.stop_after|data\.(path|test_path|source|vectors|encoding|author|url)"
    r"|active\.(budget|rates|settle|oracle\.(format|folder|overrule))"
    r"|trainer\.(accelerator|devices|num_nodes|logger|profiler|default_root_dir"
    r"|log_every_n_steps|enable_(progress_bar|model_summary|checkpointing)))(\.|$)"
)
CODE = ".code_checksum"
"""The end of the name of a checksum of the user's own code, which starts as the settings of its class do."""
CALLBACKS = "trainer.callbacks"
CALLBACK_KEY = re.compile(r"trainer\.callbacks\.[^.]+\.[^.]+\.")


@dataclass(frozen=True)
class Identity:
    """The settings that affect results, under their dotted names, and the data's checksums.

    A folder records one, and each command that asks for a run has one. A setting that neither of them chose has the
    value that the folder recorded, so a new setting or a changed default never makes it another run.

    Attributes:
        settings: All of those settings. A simulation's include the checksums of the user's own code.
        changed: The names of those that the user chose, and did not leave at their defaults.
        digests: Checksums of the target's posts, of the source's, and of any vectors of the user's own.
    """

    settings: dict[str, Any]
    changed: list[str]
    digests: dict[str, str]

    @classmethod
    def of(cls, resolved: Mapping[str, Any], changed: Mapping[str, Any], digests: Mapping[str, str]) -> Self:
        """Make one from nested settings: all of them, and those that are not defaults."""
        return cls(_affecting_results(resolved), sorted(_affecting_results(changed)), dict(digests))

    def with_choices(self, settings: Mapping[str, Any]) -> Self:
        """Return it with more settings, which count as chosen."""
        return replace(self, settings={**self.settings, **settings}, changed=sorted({*self.changed, *settings}))

    @property
    def hash(self) -> str:
        """A name for a new folder. An existing one is known by what it recorded, whatever its name ends in."""
        return short_hash([self.settings, self.digests])

    @property
    def start_key(self) -> str:
        """A name, within the run's folder, for the pre-training that these settings give."""
        chosen = {name: self.settings.get(name) for name in self.changed if not name.startswith("active")}
        return short_hash([chosen, self.digests])

    def inherited_from(self, recorded: "Identity") -> dict[str, Any]:
        """Return the recorded values of the settings that neither side chose, where the defaults have since changed."""
        inherited = {}
        for name in sorted(self.settings.keys() & recorded.settings.keys()):
            owner = name.rpartition(".")[0]
            is_chosen = name in self.changed or name in recorded.changed
            has_same_class = self.settings.get(owner) == recorded.settings.get(owner)
            if has_same_class and not is_chosen and _written(self, name) != _written(recorded, name):
                inherited[name] = recorded.settings[name]
        return inherited

    def differences(self, recorded: "Identity", but_for: tuple[str, ...] = ()) -> list[str]:
        """Return words for each way in which a recorded run is another. Names that start as ``but_for`` may differ."""
        here = self.with_callbacks_apart()
        there = recorded.with_callbacks_apart()
        one_sided = here.settings.keys() ^ there.settings.keys()
        names = {*here.changed, *there.changed, *(here.settings.keys() & there.settings.keys())}
        # A release may give a callback a new argument, but the keys within an argument are the user's.
        names |= set(filter(CALLBACK_KEY.match, one_sided))
        # A side without a checksum of the code takes any: it may be a person's run, or be only scoring.
        names -= {name for name in one_sided if name.endswith(CODE)}
        differing = [name for name in sorted(names) if _written(here, name) != _written(there, name)]
        differing = [name for name in differing if not name.startswith(but_for)]
        if not differing and self.digests.get("vectors") != recorded.digests.get("vectors"):
            return ["the posts or their vectors have changed"]
        if not differing and self.digests != recorded.digests:
            return ["the corpus's posts, labels, times or advice have changed"]
        if differing and all(name.endswith(CODE) for name in differing):
            return ["the code of your own classes has changed"]
        return [f"{name} is {_written(there, name)} there and {_written(here, name)} here" for name in differing]

    def require_same(self, recorded: "Identity", folder: Path, but_for: tuple[str, ...] = ()) -> None:
        """Refuse a folder that was made with other settings or data, naming the ``differences``."""
        differences = self.differences(recorded, but_for)
        require(
            not differences,
            f"{folder} holds another run: {'; '.join(differences[:4])}. Give another {option('run_dir')}",
        )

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


def _written(identity: Identity, name: str) -> str:
    """Return a setting as text, which is how two are compared, because 1 is one post and 1.0 is all of them."""
    return json.dumps(identity.settings.get(name))


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings under the dotted names that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = prefix
        if key not in ("class_path", "init_args"):
            name = f"{prefix}.{key}".lstrip(".")
        if isinstance(value, dict):
            flat |= flattened(value, name)
        else:
            flat[name] = value
    return flat


def _affecting_results(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return, flattened, the settings that decide a run's picks and predictions."""
    return {name: value for name, value in flattened(settings).items() if not NO_EFFECT_ON_RESULTS.match(name)}


def short_hash(value: object) -> str:
    """Return eight characters that name any plain value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]

"""Each person's private link. Its secret keeps others out, and open tabs need it to outlast a restart."""

import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from rumorsift.app.server.address import new_secret
from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import replacing

KEPT = ".team.json"


class Links:
    """Says whose a secret is. A team's are read for each request, so that a withdrawal holds at once.

    Args:
        folder: The run's folder.
        alone: The secret by name of someone who labels alone. With None, the folder has the team's.
    """

    def __init__(self, folder: Path, alone: Mapping[str, str] | None = None) -> None:
        self._path = folder / KEPT
        self._alone = alone

    def secrets(self) -> Mapping[str, str]:
        """Return the secret of each person who has one."""
        if self._alone:
            return self._alone
        if not self._path.exists():
            return {}
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{self._path} is damaged: delete it, and everyone gets a new link") from None

    def person(self, secret: str) -> str | None:
        for name, persons_secret in self.secrets().items():
            if secrets.compare_digest(persons_secret.encode(), secret.encode()):
                return name
        return None

    def give(self, names: Sequence[str]) -> None:
        """Let these people have a link, and nobody else. Those who have one keep it."""
        with self._changing():
            kept = self.secrets()
            self._save({name: kept.get(name) or new_secret() for name in names})

    def withdraw(self, name: str) -> None:
        require(self._path.exists(), f"The run in {self._path.parent} has no team")
        with self._changing():
            kept = self.secrets()
            require(name in kept, f"{name} has no link. These people have one: {', '.join(kept) or 'nobody'}")
            self._save({other: secret for other, secret in kept.items() if other != name})

    def _changing(self) -> FileLock:
        return FileLock(self._path.with_suffix(".lock"))

    def _save(self, kept: Mapping[str, str]) -> None:
        if self._path.exists():
            self._path.chmod(0o600)  # copying the folder may have opened it up
        with replacing(self._path) as draft:
            draft.chmod(0o600)
            draft.write_text(json.dumps(kept), encoding="ascii")

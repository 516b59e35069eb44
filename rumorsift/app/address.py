"""The page's address. Its secret keeps the machine's other accounts out, and open tabs need it to outlast a restart."""

import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from rumorsift_core.errors import InputError, require

LOOPBACK, PORT = "127.0.0.1", 8765
KEPT = ".address"


class Address(NamedTuple):
    """The secret is in the path, as a browser would send a cookie to another account's port too."""

    port: int
    secret: str

    def __str__(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.secret}/"


class PublicAddress(NamedTuple):
    """Where colleagues reach the page through a proxy: its ``origin`` as a browser writes that, and its ``home``."""

    origin: str
    home: str

    @classmethod
    def of(cls, url: str) -> Self:
        found = re.fullmatch(r"(?i)https://([a-z\d.-]+|\[[\da-f:]+\])(:\d+)?((?:/[\w.~-]+)*)/?", url, re.ASCII)
        require(
            found, "--public-url is an https address, as in https://desk.example.org: without TLS, links would leak"
        )
        assert found
        origin = f"https://{found[1].lower()}{found[2] or ''}".removesuffix(":443")
        return cls(origin, f"{origin}{found[3]}/")


def listen(port: int) -> socket.socket:
    """Listen on a port that the user chose."""
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}): give another --port") from error


def listen_again(folder: Path) -> socket.socket:
    """Listen where this run last did, or anywhere if that is taken."""
    kept = _read(folder / KEPT)
    try:
        return listen(kept.port if kept else PORT)
    except InputError:
        return listen(0)


def keep_address(folder: Path, listener: socket.socket) -> Address:
    """Return the listener's address with the run's secret, and store it. The caller must hold the folder's lock."""
    path = folder / KEPT
    kept = _read(path)
    address = Address(listener.getsockname()[1], kept.secret if kept else secrets.token_hex(16))
    if address != kept:
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(f"{address}\n", encoding="ascii")
    return address


def _read(path: Path) -> Address | None:
    with suppress(OSError, UnicodeError):
        path.chmod(0o600)  # copying the folder may have opened it up
        if found := re.fullmatch(r"http://.+:(\d+)/([0-9a-f]{32})/\n", path.read_text(encoding="ascii")):
            return Address(int(found[1]), found[2])
    return None

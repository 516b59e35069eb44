"""The page's address. Its secret keeps the machine's other accounts out, and open tabs need it to outlast a restart."""

import re
import secrets
import socket
from pathlib import Path
from typing import NamedTuple, Self

from rumorsift_core.errors import InputError
from rumorsift_core.options import option

LOOPBACK = "127.0.0.1"
PORT = 8765
KEPT = ".address"
KEPT_ADDRESS = re.compile(r"http://.+:(\d+)/([0-9a-f]{32})/\n")
PUBLIC_URL = re.compile(r"(?i)https://([a-z\d.-]+|\[[\da-f:]+\])(:\d+)?((?:/[\w.~-]+)*)/?", re.ASCII)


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
        match = PUBLIC_URL.fullmatch(url)
        if not match:
            raise InputError(
                f"{option('public-url')} is an https address, as in https://desk.example.org: "
                "without TLS, links would leak"
            )
        host, port, path = match.groups(default="")
        origin = f"https://{host.lower()}{port}".removesuffix(":443")
        return cls(origin, f"{origin}{path}/")


def listen(port: int) -> socket.socket:
    """Listen on a port that the user chose."""
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}): give another {option('port')}") from error


def listen_again(folder: Path) -> socket.socket:
    """Listen where this run last did, or anywhere if that is taken."""
    kept = _read(folder / KEPT)
    port = PORT
    if kept:
        port = kept.port
    try:
        return listen(port)
    except InputError:
        return listen(0)


def keep_address(folder: Path, listener: socket.socket) -> Address:
    """Return the listener's address with the run's secret, and store it. The caller must hold the folder's lock."""
    path = folder / KEPT
    kept = _read(path)
    _, port = listener.getsockname()
    if kept:
        address = Address(port, kept.secret)
    else:
        address = Address(port, new_secret())
    if address != kept:
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(f"{address}\n", encoding="ascii")
    return address


def new_secret() -> str:
    """Return one that nobody can guess."""
    return secrets.token_hex(16)


def _read(path: Path) -> Address | None:
    try:
        path.chmod(0o600)  # copying the folder may have opened it up
        match = KEPT_ADDRESS.fullmatch(path.read_text(encoding="ascii"))
    except (OSError, UnicodeError):
        return None
    if not match:
        return None
    return Address(int(match[1]), match[2])

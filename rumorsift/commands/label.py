"""``lightning label``."""

import argparse
import socket
from pathlib import Path

import uvicorn

from datamodules.errors import InputError, require
from rumorsift.commands.init import packaged_configs
from rumorsift.console import say
from rumorsift.labelling.page.desk import Desk
from rumorsift.labelling.page.server import LOOPBACK, make_app

PORT = 8765


def label(arguments: list[str]) -> None:
    """Open the labelling page on a file of posts. It takes the options of fit too, such as --data.classes."""
    parser = argparse.ArgumentParser(prog="lightning label", description=label.__doc__, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE", help="the table of posts, before any option")
    parser.add_argument("--port", type=int, help=f"by default {PORT}, or any free one if that is taken")
    parser.add_argument("--who", default="page", help="your name in the ledger")
    parser.add_argument("--run_dir", help="where the labels are kept (default: runs/<the file's name>-<hash>)")
    options, others = parser.parse_known_args(arguments)
    require(
        not others or arguments.index(options.file) <= arguments.index(others[0]), "Give the file before the options"
    )
    settings = [f"--config={packaged_configs() / 'table.yaml'}", *others, f"--data.path={options.file}"]
    settings += [f"--run_dir={options.run_dir}"] if options.run_dir else []

    with _listener(options.port) as listener, Desk.opened(settings, options.who, Path("runs")) as desk:
        for note in desk.notes:
            say(note)
        port = listener.getsockname()[1]
        say(f"Each answer is saved at once, in {desk.folder.path}. Ctrl+C stops, and the same command goes on.")
        say(f"Open http://{LOOPBACK}:{port}/")
        config = uvicorn.Config(make_app(desk), log_level="error", server_header=False, timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def _listener(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is not None:
            raise InputError(f"Port {port} cannot be used ({error}): give another --port") from error
        return _listener(0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for its last packet
    return listener

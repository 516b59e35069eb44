"""``lightning label``."""

import argparse
import socket
from contextlib import nullcontext
from pathlib import Path

import uvicorn

from datamodules.errors import require
from rumorsift.commands.init import packaged_configs
from rumorsift.console import say
from rumorsift.labelling.page.address import PORT, keep_address, listen, listen_again
from rumorsift.labelling.page.desk import Desk
from rumorsift.labelling.page.server import make_app


def label(arguments: list[str]) -> None:
    """Open the labelling page on a file of posts. It takes the options of fit too, such as --data.classes."""
    parser = argparse.ArgumentParser(prog="lightning label", description=label.__doc__, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE", help="the table of posts, before any option")
    parser.add_argument(
        "--port", type=int, help=f"by default the last one used, at first {PORT}, or any free one if that is taken"
    )
    parser.add_argument("--who", default="page", help="your name in the ledger")
    parser.add_argument("--run_dir", help="where the labels are kept (default: runs/<the file's name>-<hash>)")
    options, others = parser.parse_known_args(arguments)
    require(
        not others or arguments.index(options.file) <= arguments.index(others[0]), "Give the file before the options"
    )
    settings = [f"--config={packaged_configs() / 'table.yaml'}", *others, f"--data.path={options.file}"]
    settings += [f"--run_dir={options.run_dir}"] if options.run_dir else []

    with (
        nullcontext() if options.port is None else listen(options.port) as chosen,  # first, so as to fail at once
        Desk.opened(settings, options.who, Path("runs")) as desk,
        chosen or listen_again(desk.folder.path) as listener,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for its last packet
        address = keep_address(desk.folder.path, listener)
        for note in desk.notes:
            say(note)
        say(f"Each answer is saved at once, in {desk.folder.path}. Ctrl+C stops, and the same command goes on.")
        say("Keep this address to yourself: whoever has it can read the posts and change the labels.")
        say(f"Open {address}")
        app = make_app(desk, address.secret)
        config = uvicorn.Config(app, log_level="error", server_header=False, timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])

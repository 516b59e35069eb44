"""``lightning label``."""

import argparse
import json
import socket
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn

from datamodules.corpora import Table
from datamodules.errors import require
from lightning_modules import KernelDetector
from rumorsift.app.address import PORT, keep_address, listen, listen_again
from rumorsift.app.labelling import Labelling
from rumorsift.app.refits import Refits
from rumorsift.app.server import make_app
from rumorsift.app.table_file import TableFile
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.console import say
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.store.folder import RunFolder, folder_for_table, recall_run
from rumorsift.store.answers import THE_TABLE
from rumorsift.store.ledger import LEDGER


def label(arguments: list[str]) -> None:
    """Open the labelling page on a file of posts or a run's folder. It takes fit's options, such as --data.classes."""
    parser = argparse.ArgumentParser(prog="lightning label", description=label.__doc__, allow_abbrev=False)
    parser.add_argument(
        "files", metavar="FILE_OR_RUN", nargs="+", help="files or a folder of posts, or a run's, before any option"
    )
    parser.add_argument(
        "--port", type=int, help=f"by default the last one used, at first {PORT}, or any free one if that is taken"
    )
    parser.add_argument("--who", default="page", help="your name in the ledger")
    parser.add_argument("--run_dir", help="where the labels are kept (default: runs/<the file's name>-<hash>)")
    options, others = parser.parse_known_args(arguments)
    first, *more = options.files
    require(not others or arguments.index(first) <= arguments.index(others[0]), "Give the file before the options")
    require(options.who != THE_TABLE, f"--who cannot be {THE_TABLE}, which stands for the table's own labels")
    is_run = (Path(first).expanduser() / LEDGER).exists()
    require(not (is_run and options.run_dir), "Give a run's folder or --run_dir, not both")
    require(not (is_run and more), "Give a run's folder alone, or the files with that folder as --run_dir")
    source = [] if is_run else [f"--data.path={json.dumps(options.files, ensure_ascii=False) if more else first}"]
    settings = Settings([f"--config={packaged_configs() / 'table.yaml'}", *others, *source], "label")
    require(settings.config.model.class_path.endswith(".KernelDetector"), "The page needs the KernelDetector")
    require(isinstance(table := settings.build("data"), Table), "The page labels a table: leave --data out")
    table.seed, table.follows_seed = settings.seed, False
    file = TableFile(table) if table.has_posts else None
    run_dir = first if is_run else options.run_dir or settings.config.run_dir
    folder = RunFolder(run_dir or folder_for_table(table, Path("runs")), *table.paths)
    recall_run(table, folder.path, Path("runs"))

    with nullcontext() if options.port is None else listen(options.port) as chosen:  # first, so as to fail at once
        assert table.contents  # read before there is a folder, which a bad file should not leave behind
        with folder.locked():
            names_strategy = any(other.startswith(("--active.strategy", "--config", "-c")) for other in others)
            labelling = _labelling(settings, table, file, folder, options.who, names_strategy)
            with labelling.running(), chosen or listen_again(folder.path) as listener:
                _serve(labelling, listener)


def _labelling(
    settings: Settings, table: Table, file: TableFile | None, folder: RunFolder, who: str, names_strategy: bool
) -> Labelling:
    active, model = settings.build("active"), settings.config.model.init_args.as_dict()
    wording_alone: dict[str, Any] = model | {"encoder": None}
    shares = {"audit": active.audit, "settle": active.settle}
    # This one never fits, so its model needs no encoder.
    learner = ActiveLearner(KernelDetector(**wording_alone), table, run_dir=folder, say=say, **shares)
    require(learner.data.split.pool, f"{folder.path} holds no posts: give its table, with this as --run_dir")
    make = partial(_learner, table.with_posts(None), folder.path, settings.config.trainer.accelerator, **shares)
    stand_in = partial(make, wording_alone, None) if model["encoder"] else None
    strategy = active.strategy if names_strategy else None  # the learner knows which default its folder has
    return Labelling(learner, Refits(partial(make, model, strategy), stand_in), file, who)


def _learner(
    table: Table, path: Path, accelerator: str, model: Mapping[str, Any], strategy: Any, **shares: Any
) -> ActiveLearner:
    """Make a learner in the refits' process, on the folder that the server has locked and filled."""
    folder, trainer = RunFolder(path, is_locked=True), {"accelerator": accelerator}
    learner = ActiveLearner(
        KernelDetector(**model),
        table.with_posts(None),
        strategy,
        run_dir=folder,
        trainer=trainer,
        say=lambda _: None,
        **shares,
    )
    learner.say = say  # the server has said how the table was read
    return learner


def _serve(labelling: Labelling, listener: socket.socket) -> None:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for its last packet
    address = keep_address(labelling.folder.path, listener)
    say(f"Each answer is saved at once, in {labelling.folder.path}. Ctrl+C stops, and the same command goes on.")
    say("Keep this address to yourself: whoever has it can read the posts and change the labels.")
    say(f"Open {address}")
    app = make_app(labelling, address.secret)
    uvicorn.Server(uvicorn.Config(app, log_level="error", server_header=False, timeout_graceful_shutdown=1)).run(
        [listener]
    )

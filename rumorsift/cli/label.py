"""``lightning label``."""

import argparse
import socket
import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import uvicorn
from pytorch_lightning.accelerators import MPSAccelerator

from datamodules.corpora import Table
from lightning_modules import KernelDetector
from rumorsift.app.address import LOOPBACK, PORT, PublicAddress, keep_address, listen, listen_again
from rumorsift.app.following import Following
from rumorsift.app.labelling import Labelling
from rumorsift.app.links import Links
from rumorsift.app.refits import Refits
from rumorsift.app.server import make_app
from rumorsift.app.stages import Learners
from rumorsift.app.team import OVERLAP, Team
from rumorsift.cli.own_table import OwnTable, new_parser, parse_own_table
from rumorsift.console import say
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.stories.claims import read_claims
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER, encoder_for
from rumorsift_core.run.claims import Claim
from rumorsift_core.run.finding import folder_for_table, recall_run
from rumorsift_core.run.folder import RunFolder

SWITCH_SECONDS = 0.0005
"""An answer gives up the interpreter at each call of SQLite, and would wait 5 ms each time while posts are read."""

say_once = cache(say)
"""The learners of a page's stages have some notes in common."""


def label(arguments: list[str]) -> None:
    """Open the labelling page on files of posts, or on a run's folder."""
    options, _, settings, table = given = parse_own_table(_parser(), arguments)
    require(settings.config.model.class_path.endswith(".KernelDetector"), "The page needs the KernelDetector")
    folder = RunFolder(options.run_dir or folder_for_table(table, Path("runs")), *table.paths)
    if options.withdraw:
        Links(folder.path).withdraw(options.withdraw)
        return say(f"The link of {options.withdraw} no longer works. Their answers are kept.")
    require(not (options.team and options.who), "Give --team or --who, not both")
    names = [name.strip() for name in options.team.split(",")] if options.team else [options.who or "page"]
    team, public = Team(names, options.overlap), options.public_url and PublicAddress.of(options.public_url)
    claims = read_claims(options.claims, say) if options.claims else None
    recall_run(table, folder.path, Path("runs"))

    port = PORT if public and options.port is None else options.port  # a proxy cannot follow it to another
    with nullcontext() if port is None else listen(port) as chosen:  # first, so as to fail at once
        _wait_for_posts(table)
        files = Following(table) if table.has_posts else None
        assert table.contents  # read before there is a folder, which a bad file should not leave behind
        with folder.locked():
            labelling = _labelling(given, files, folder, team, claims)
            with labelling.running(), chosen or listen_again(folder.path) as listener:
                _serve(labelling, listener, bool(options.team), public)


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("label", label.__doc__)
    parser.add_argument("--run_dir", help="where the labels are kept (default: runs/<the file's name>-<hash>)")
    parser.add_argument(
        "--port",
        type=int,
        help=f"the page's port (default: the one that this run last used, or {PORT} for a new run, "
        "or any free port if that one is taken)",
    )
    parser.add_argument("--who", help="the name that your answers are saved under (default: page)")
    parser.add_argument("--team", metavar="NAME1,NAME2", help="the people who label, each of whom gets a private link")
    parser.add_argument(
        "--overlap",
        type=float,
        default=OVERLAP,
        help=f"the share of posts that a second person labels too (default: {OVERLAP})",
    )
    parser.add_argument("--withdraw", metavar="NAME", help="cancel that person's link, even while the page runs")
    parser.add_argument("--public-url", metavar="URL", help="the https address of a reverse proxy in front of the page")
    return parser


def _wait_for_posts(table: Table) -> None:
    """Wait while the table is a folder with nothing in it, as it is until a collector has found a post."""
    if table.files and all(Path(name).expanduser().is_dir() for name in table.files) and not Following(table).size:
        say(f"Waiting for the first posts in {table.title}. Ctrl+C stops.")
        for note in Following(table).unread_notes:
            say(note)
        sizes = [0, 0]
        while not sizes[-1] or (sizes[-1] != sizes[-2] and not Following(table).has_lines):
            time.sleep(1)
            sizes = [sizes[-1], Following(table).size]


def _labelling(
    given: OwnTable, files: Following | None, folder: RunFolder, team: Team, claims: list[Claim] | None
) -> Labelling:
    _, others, settings, table = given
    active, model = settings.build("active"), settings.config.model.init_args.as_dict()
    wording_alone: dict[str, Any] = model | {"encoder": None}
    shares = {"audit": active.audit, "settle": active.settle}
    # This one never fits, so its model needs no encoder.
    learner = ActiveLearner(KernelDetector(**wording_alone), table, run_dir=folder, say=say, **shares)
    require(learner.data.split.pool, f"{folder.path} holds no posts: give its table, and this folder as --run_dir")
    learner.run.ledger.wanted_encoder = model["encoder"] or ""
    if claims:
        learner.run.ledger.stories.replace_claims(claims)
    make = partial(_learner, table.with_posts(None), folder.path, settings.config.trainer.accelerator, **shares)
    names_strategy = any(other.startswith(("--active.strategy", "--config", "-c")) for other in others)
    strategy = active.strategy if names_strategy else None  # the learner knows which default its folder has
    name = encoder_for(learner.data.language) if model["encoder"] == "auto" else model["encoder"]
    small = model | {"encoder": SMALL_ENGLISH_ENCODER, "revision": None}
    learners = Learners(
        wording=partial(make, wording_alone, None if name else strategy),  # the run's strategy may need embeddings
        small=partial(make, small, strategy) if name == ENGLISH_ENCODER else None,
        full=partial(make, model, strategy) if name else None,
    )
    return Labelling(learner, Refits(learners, team), files, team)


def _learner(
    table: Table, path: Path, accelerator: str, model: Mapping[str, Any], strategy: Any, **shares: Any
) -> ActiveLearner:
    """Make a learner in the refits' process, on the folder that the server has locked and filled."""
    if MPSAccelerator.is_available():
        accelerator = "cpu"  # the page's threads share the device, and torch crashes if two use Apple's GPU at once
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
    learner.say = say_once  # the server has said how the table was read
    return learner


def _serve(labelling: Labelling, listener: socket.socket, is_team: bool, public: PublicAddress | None) -> None:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for its last packet
    folder, names = labelling.folder.path, labelling.team.names
    address = keep_address(folder, listener)
    links = Links(folder, None if is_team else {names[0]: address.secret})
    home = public.home if public else f"http://{LOOPBACK}:{address.port}/"
    say(f"Each answer is saved at once, in {folder}. Ctrl+C stops, and the same command goes on.")
    if public:
        say(f"The proxy at {home} must pass requests on to http://{LOOPBACK}:{address.port}/.")
    if is_team:
        links.give(names)
        say("Send each person only their own link: whoever has one can read the posts and label in that name.")
        for name, secret in links.secrets().items():
            say(f"{name}: {home}{secret}/")
    else:
        say("Keep this address to yourself: whoever has it can read the posts and change the labels.")
        say(f"Open {home}{address.secret}/")
    sys.setswitchinterval(SWITCH_SECONDS)
    settings = {"log_level": "error", "server_header": False, "timeout_graceful_shutdown": 1}
    uvicorn.Server(uvicorn.Config(make_app(labelling, links, public), **settings)).run([listener])  # type: ignore[arg-type]

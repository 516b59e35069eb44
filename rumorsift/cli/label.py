"""``lightning label``. It becomes the page's server, so it imports no model: ``label_worker`` does that."""

import argparse
import os
import signal
import socket
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyarrow as pa

from rumorsift import console
from rumorsift.app.messages import Pipes
from rumorsift.app.server.address import LOOPBACK, PORT, PublicAddress, keep_address, listen, listen_again
from rumorsift.app.server.feed import Feed
from rumorsift.app.server.http import serve
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.links import Links
from rumorsift.app.server.worker_process import WorkerProcess
from rumorsift.app.team import OVERLAP, Team
from rumorsift.cli.earlier_choices import keep_earlier_choices
from rumorsift.cli.imports import import_command
from rumorsift.cli.own_table import DESK, OwnTable, OwnTableParser
from rumorsift.console import say
from rumorsift.learner.advising import posts_left
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.oracles.llm.meanings import meanings_for
from rumorsift.processes import end_with_parent
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift_core.errors import require
from rumorsift_core.options import in_a_command
from rumorsift_core.run.choices import choices_among
from rumorsift_core.run.finding import RUNS, habits_for
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.questions import Asking
from rumorsift_core.run.run import Run
from rumorsift_core.run.table import PostsTable
from rumorsift_core.splits import TEST_SHARE, require_shares
from rumorsift_core.storage import LEDGER

WORKER = "rumorsift.cli.label_worker"


def label(arguments: list[str]) -> None:
    """Open the labelling page on files of posts or on a run's folder. With neither, add the posts on the page."""
    own_table = _parser().parse(arguments)
    options = own_table.options
    if own_table.fit.asks_for_help:  # no server starts, so this process may as well load the models
        import_command(WORKER).print_help(own_table)
        return
    require(own_table.is_plain_table, "lightning label reads a table: leave --data out")
    table = PostsTable.of(own_table.fit.of("data"))
    folder = RunFolder(own_table.run_dir, *table.paths)
    if options.withdraw:
        Links(folder.path).withdraw(options.withdraw)
        say(f"The link of {options.withdraw} no longer works. Their answers are kept.")
    else:
        keep_earlier_choices(own_table.fit, folder)
        table = PostsTable.of(own_table.fit.of("data"))  # some of those say how to read it
        _open_page(own_table, table.with_habits(habits_for(table, folder.path, RUNS)), folder)


def _parser() -> OwnTableParser:
    parser = OwnTableParser("label", label.__doc__)
    parser.add_argument(
        "--run_dir", help=f"where the labels are kept (default: runs/<the file's name>-<hash>, or {DESK} with no file)"
    )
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


def _open_page(own_table: OwnTable, table: PostsTable, folder: RunFolder) -> None:
    """Check all that can be wrong before touching the folder, which a slip must not make or change. Then serve."""
    options = own_table.options
    values = own_table.fit.values
    team = _team(options)
    asking = Asking(values["active.audit"], values["active.settle"])
    seed = own_table.fit.seed
    require_shares(values.get("data.test", TEST_SHARE), values.get("data.validation", 0))
    public = None
    if options.public_url:
        public = PublicAddress.of(options.public_url)
    claims = None
    if own_table.fact_checks:
        claims = read_fact_checks(own_table.fact_checks, say)

    with ExitStack() as stack:
        listener = _chosen_listener(options)
        if listener:
            stack.enter_context(listener)
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps tens of megabytes in reserve
        feed = Feed(table)
        if own_table.llm and not folder.holds(LEDGER):  # or the folder has a say in the classes
            meanings_for(feed.classes, own_table.llm.classes)
        entry = partial(_be_worker, own_table, folder.path, team)
        worker = None
        if not own_table.fit.is_checked:
            worker = WorkerProcess(entry)
            stack.callback(worker.stop)
            worker.require_acceptance()

        stack.enter_context(folder.locked())
        run = Run(folder, asking)
        for note in feed.fill(run, seed, values.get("model.use_source", True)):
            say(note)
        if not run.questions.pool:
            _begin_empty(run, table)
        if own_table.llm:
            _announce(own_table.llm, run, table)
        run.record_choices(choices_among(own_table.fit.defaults | values))  # the worker adds those that it reads
        if claims:
            run.ledger.stories.replace_fact_checks(claims)

        worker = worker or WorkerProcess(entry)  # as late as can be, since its imports would slow the reading
        worker.begin(feed.held_out)
        labelling = Labelling(run, feed, worker, team)
        stack.enter_context(labelling.running())
        listener = listener or stack.enter_context(listen_again(folder.path))
        links = _give_links(folder.path, listener, team, bool(options.team), public)
        serve(labelling, links, public, listener)


def _begin_empty(run: Run, table: PostsTable) -> None:
    """Say how to add posts, unless there should have been some: an early release's folder kept none of its texts."""
    is_new = not (table.has_posts or run.ledger.posts.count() or run.ledger.answers.entry_count())
    require(is_new, f"{run.folder.path} holds no posts: give its table, and this folder as --run_dir")
    say("There are no posts yet. Drop a file on the page, or paste a tip.")


def _announce(llm: LLM, run: Run, table: PostsTable) -> None:
    """Say where the posts will go, before the worker can send any."""
    meanings_for(run.questions.classes, llm.classes)
    if llm.address is None:
        return
    place = f"to {llm.address.in_words}, for {llm.model} to answer as {llm.name}"
    if run.questions.pool:
        llm.begin(run.questions.classes, posts_left(run, llm), say)
        place = "there too"
    added = "Posts that are added on the page"
    if table.has_posts:
        added = "Posts that the table gains or that are added on the page"
    if llm.budget is None:
        say(f"{added} will go {place}.")
    else:
        say(f"{added} may go {place}, within the budget of {llm.budget:,}.")


def _team(options: argparse.Namespace) -> Team:
    require(not (options.team and options.who), "Give --team or --who, not both")
    if options.team:
        return Team([name.strip() for name in options.team.split(",")], options.overlap)
    return Team([options.who or "page"], options.overlap)


def _chosen_listener(options: argparse.Namespace) -> socket.socket | None:
    """Listen on the port that the page must have, if there is one, so as to fail at once if it is taken."""
    if options.port is not None:
        return listen(options.port)
    if options.public_url:  # a proxy cannot follow it to another
        return listen(PORT)
    return None


def _give_links(
    folder: Path, listener: socket.socket, team: Team, is_team: bool, public: PublicAddress | None
) -> Links:
    """Print each person's address, and return what knows whose is whose."""
    address = keep_address(folder, listener)
    home = f"http://{LOOPBACK}:{address.port}/"
    say(f"Each answer is saved at once, in {folder}. Ctrl+C stops, and the same command goes on.")
    if public:
        say(f"The proxy at {public.home} must pass requests on to {home}.")
        home = public.home
    if not is_team:
        [who] = team.names
        say("Keep this address to yourself: whoever has it can read the posts and change the labels.")
        say(f"Open {home}{address.secret}/")
        return Links(folder, {who: address.secret})
    links = Links(folder)
    links.give(team.names)
    say("Send each person only their own link: whoever has one can read the posts and label in that name.")
    for name, secret in links.secrets().items():
        say(f"{name}: {home}{secret}/")
    return links


@in_a_command()
def _be_worker(own_table: OwnTable, folder: Path, team: Team, pipes: Pipes) -> None:
    """Start the worker's process. All of this comes before its imports, which take seconds."""
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server stops it
    if hasattr(os, "nice"):
        os.nice(10)
    console.prepare()
    import_command(WORKER).work(own_table, folder, team, pipes)

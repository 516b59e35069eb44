"""``lightning sweep``."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from pytorch_lightning.loggers import Logger
from tqdm.auto import tqdm

from datamodules.memo import Memo
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.grid import read_grid, read_terms
from rumorsift.cli.llm_options import without_url
from rumorsift.cli.parser import Parser
from rumorsift.cli.report import add_dashboard_switch, publish
from rumorsift.cli.report_terms import add_terms, as_terms, given_in, keep, overridden
from rumorsift.cli.settings import Settings, read_yaml, with_configs
from rumorsift.cli.sweep_terms import check_terms
from rumorsift.console import say
from rumorsift.oracles.llm.address import Address
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.reports.multiple import Report
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.terms import METRICS, Terms, on_validation
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift.sweeps.cells import Cell, Done, Ran, Score
from rumorsift.sweeps.local import default_workers, run_locally
from rumorsift_core.errors import InputError, require
from rumorsift_core.options import in_a_command
from rumorsift_core.run.finding import RUNS
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.storage import LEDGER

URL_VARIABLE = "RUMORSIFT_SWEEP_URL"
"""How a typed address reaches the runs. Their arguments would not do, since SLURM's are pickled into the folder."""


def sweep(arguments: list[str]) -> None:
    """Run or resume a grid of experiments, then report on it. Any option of fit goes to every run."""
    arguments, url = without_url(arguments)
    options, path, overrides = with_configs(_parser(), arguments)
    require(options.workers is None or options.workers > 0, "--workers must be 1 or more")
    root = options.run_dir or RUNS / path.stem
    given = overridden(read_terms(path), given_in(options))
    terms = as_terms(given)
    cells = read_grid(path, overrides)

    Outputs.beside(root / "report.html", "--run_dir")  # before the runs, which may take hours
    groups, failures, parsed, llms = _plan(cells)
    check_terms(terms, parsed, root, _folders_in(root))
    wandb = Settings(groups[0][0].arguments).build("wandb")
    if options.dashboard:
        wandb.check_dashboard()

    if url is not None:
        _announce(Address(url), llms)
        os.environ[URL_VARIABLE] = url
    keep(root, given)
    varies_settle = len({settings.config.active.settle for settings in parsed}) > 1
    run = partial(_run, root, terms, varies_settle, url is not None)
    total = sum(len(group) for group in groups)
    if options.slurm:
        from rumorsift.sweeps.slurm import run_on_slurm

        progress = _Progress(total, workers=None)
        ends = run_on_slurm(groups, run, root, read_yaml(options.slurm), say)
    else:
        workers = min(len(groups), options.workers or default_workers())
        progress = _Progress(total, workers)
        ends = run_locally(groups, run, workers)
    for done in ends:
        progress.add(done)
    failures += progress.failures

    if len(failures) < len(cells):
        outputs = Outputs.beside(root / "report.html", "--run_dir")
        # All the folder's runs, or repeating a part of the grid would drop the rest from the report.
        report = Report.read(_folders_in(root), terms=terms, failures=[*failures, *progress.repeats])
        unlogged = []
        if terms.choose:
            unlogged = [result.folder for result in report.runs]
        publish(report, outputs, wandb, path.stem, options.dashboard, unlogged)
    if failures:
        raise InputError(
            f"{len(failures)} of {len(cells)} runs failed; the same command tries them again. {failures[0]}"
        )


def _parser() -> Parser:
    parser = Parser(prog="lightning sweep", description=sweep.__doc__, allow_abbrev=False)
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        required=True,
        action="append",
        help="the sweep file; each further --config is applied to every run",
    )
    parser.add_argument("--run_dir", type=Path, help="the folder of its runs and report (default: runs/<its name>)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers",
        type=int,
        help="how many runs work at once (default: one for each GPU, or else one for every four cores)",
    )
    where.add_argument(
        "--slurm",
        type=Path,
        metavar="RESOURCES",
        help="submit the runs to SLURM, with the resources that this YAML file lists",
    )
    add_terms(parser)
    add_dashboard_switch(parser)
    return parser


def _folders_in(root: Path) -> list[Path]:
    return sorted(ledger.parent for ledger in root.glob(f"*/{LEDGER}"))


def _announce(address: Address, llms: list[LLM]) -> None:
    require(llms, "No run of this sweep has an LLM: give --llm.model and --llm.question")
    budgets = [llm.budget for llm in llms if llm.budget is not None]
    amount = "all the posts"
    if len(budgets) == len(llms):
        amount = f"{max(budgets):,} posts"
    say(f"Posts will go to {address.in_words}: up to {amount} of each run that has an LLM ({len(llms):,}).")


@in_a_command()  # in whichever process runs it
def _run(
    root: Path, terms: Terms, varies_settle: bool, has_url: bool, cell: Cell, memo: Memo, host_share: float
) -> Ran:
    settings = Settings(cell.arguments)
    if has_url and settings.config.llm.model:
        settings.llm_url = os.environ.get(URL_VARIABLE)
    if varies_settle:  # a run's identity leaves the stopping rule out, so that a run can go on under another
        settings.name += f"-settle-{settings.config.active.settle}"
    experiment = Experiment(settings, root, memo, say=lambda _: None)
    active = experiment.active
    trainers = experiment.trainers
    require(trainers.processes == 1, "A sweep gives each run one device: leave trainer.devices at 1")
    require(not trainers.is_trial, "A sweep compares whole runs: try trainer.fast_dev_run with fit")
    require(experiment.is_benchmark and not active.oracle.is_person, "A sweep needs every post's label")
    experiment.energy.host_share = host_share
    score = Score(terms.metric, METRICS[terms.metric])
    if terms.choose:  # it may yet be rejected, so nobody is shown its test scores
        score = Score(on_validation(score.figure), f"validation {score.name}")
        experiment.wandb = _Withheld(experiment.wandb.project)
    had_work = experiment.fit()
    usage = [f"{experiment.folder.path.name}: {llm.usage}" for llm in active.llms if llm.calls]
    return Ran(experiment.folder.path, had_work, score, [*experiment.notes, *usage])


class _Withheld(WeightsAndBiases):
    """Has a run keep all that W&B is owed, and sends none of it."""

    def logging(self, folder: RunFolder, loggers: Sequence[Logger] = ()) -> Any:
        return WeightsAndBiases().logging(folder, loggers)


class _Progress:
    """Tells the user of each run's end, and keeps what the report must mention.

    Args:
        total: The number of runs.
        workers: How many work at once. Without that, the time that is left is not estimated.
    """

    def __init__(self, total: int, workers: int | None) -> None:
        self.failures: list[str] = []
        self.repeats: list[str] = []
        self._total = total
        self._workers = workers
        self._ended = 0
        self._durations: list[float] = []
        self._notes_said: set[str] = set()
        self._name_by_folder: dict[Path, str] = {}

    def add(self, done: Done) -> None:
        self._ended += 1
        if done.folder:
            self._note_a_repeat(done.name, done.folder)
        else:
            self.failures.append(done.summary)
        for note in done.notes:
            if note not in self._notes_said:
                self._notes_said.add(note)
                say(note)
        if done.seconds and self._workers:
            self._durations.append(done.seconds / self._workers)
        say(f"[{self._ended}/{self._total}] {done.summary}{self._time_left()}")

    def _note_a_repeat(self, name: str, folder: Path) -> None:
        earlier = self._name_by_folder.setdefault(folder, name)
        if earlier != name:
            repeat = f"{name} is the same run as {earlier}: what sets them apart changes no result."
            self.repeats.append(repeat)
            say(repeat)

    def _time_left(self) -> str:
        runs_left = self._total - self._ended
        if not self._durations or not runs_left:
            return ""
        return f", about {tqdm.format_interval(median(self._durations) * runs_left)} left"


def _plan(cells: list[Cell]) -> tuple[list[list[Cell]], list[str], list[Settings], list[LLM]]:
    """Parse every run before any starts.

    Return groups that share their pre-training, the failures, the other runs' settings, and their LLMs.
    """
    groups: dict[tuple[str, ...], list[Cell]] = {}
    failures = []
    parsed = []
    llms = []
    for cell in tqdm(cells, desc="Checking the grid", leave=False, disable=None):
        try:
            settings = Settings(cell.arguments)
            require(settings.config.run_dir is None, "A sweep names its runs' folders itself: leave run_dir out")
            llm = settings.build_llm()
            if llm:
                llms.append(llm)
            groups.setdefault(settings.start, []).append(cell)
            parsed.append(settings)
        except InputError as error:
            failures.append(Done.failure(cell, error).summary)
    if not groups:
        raise InputError(failures[0])
    for failure in failures:
        say(failure)
    return [groups[shared] for shared in sorted(groups)], failures, parsed, llms

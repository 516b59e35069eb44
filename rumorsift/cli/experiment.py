"""One experiment, from its settings to its report."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path

from datamodules.memo import Memo
from datamodules.ranks import Ranks
from rumorsift import console
from rumorsift.callback import ActiveLearning
from rumorsift.cli.settings import Settings
from rumorsift.cli.setups import set_up
from rumorsift.cli.trainers import Trainers
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.round import Round
from rumorsift.learner.settings import about_inherited
from rumorsift.oracles.llm.oracle import LLMOracle
from rumorsift.oracles.query_map import lacks_map, map_queries
from rumorsift.reports.model_logs import log_path
from rumorsift.reports.single import write_run_report
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift_core.errors import require
from rumorsift_core.run.download import write_scores
from rumorsift_core.run.finding import RUNS
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.scores import why_no_scores


class Experiment:
    """The objects that some settings describe, checked against each other before any work starts.

    Args:
        settings: The parsed settings.
        root: Where its folder goes, unless the settings name one.
        memo: Work to share with other experiments: the corpus, its features, and the pre-trained model.
        say: Where its notes and its table of rounds go.

    Attributes:
        settings: Those that it goes on with, which may have some values from its folder.
        notes: What the user should know of that.
    """

    def __init__(
        self,
        settings: Settings,
        root: Path = RUNS,
        memo: Memo | None = None,
        say: Callable[[str], None] = console.say,
    ) -> None:
        self.say = say
        # These come first, so that a slip in them does not wait for the posts.
        self.energy = settings.build("energy")
        self.wandb: WeightsAndBiases = settings.build("wandb")
        self.trainers = Trainers(settings)
        active = settings.build("active")
        llm = settings.build_llm()

        setup, path = set_up(settings, root, memo or Memo())
        self.settings = setup.settings
        self.model = setup.model
        self.data = setup.data
        self.is_benchmark = setup.is_benchmark
        self.identity = setup.identity
        self.folder = RunFolder(path, *self.data.paths)
        self.notes = []
        if self.settings.inherited:
            self.notes.append(about_inherited(self.settings.inherited))
            self.trainers = Trainers(self.settings)
            active = self.settings.build("active")

        require(
            self.data.split.validation or not self.trainers.monitors_validation,
            "A monitor of a validation score needs validation posts: set data.validation to a share such as 0.1",
        )
        if isinstance(active.oracle, LLMOracle) and active.oracle.name is None:
            require(llm, "The oracle LLM needs --llm.url, --llm.model and --llm.question")
            active.oracle = llm
        elif llm and not llm.address and not self.is_benchmark:
            self.notes.append(f"Without --llm.url, {llm.model} is asked nothing more. Its advice so far still counts.")
        else:
            active.adviser = llm
        self.active = ActiveLearning(
            **vars(active), run_dir=self.folder.path, energy=self.energy, describe=lambda: setup.description, say=say
        )
        self.active.check(self.model, self.data)

    def fit(self, with_map: bool = False) -> bool:
        """Run the rounds that remain, and write the report. Return whether any remained."""
        ranks = self.trainers.join()
        self.data.ranks = ranks
        for note in self.notes:
            self.say(note)
        if self.trainers.is_trial:
            self.trainers.fit(self.model, self.data, self.active, Path("trial"))
            self.say("The trial round ran, and nothing was kept.")
            return True
        with ExitStack() as stack:
            ranks.on_first(lambda: stack.enter_context(self.folder.locked()))
            self.active.open(self.model, self.data, self.trainers.first)
            self.active.learner.cycle.notes += self.notes  # for the report
            had_work = not self.active.done
            send_rounds = stack.enter_context(self._logging(ranks))
            self._run_rounds(ranks, send_rounds)
            if with_map:
                self._draw_map(ranks, is_fitted=had_work)
            ranks.on_first(self._finish)
        return had_work

    def repeat_last_round(self) -> None:
        """Give a benchmark's folder its lost model back. Nothing is asked, and the recorded settings stay."""
        active = self.active
        with self.folder.locked():
            learner = ActiveLearner(
                self.model,
                self.data,
                active.strategy,
                run_dir=self.folder,
                describe=active.describe,
                say=self.say,
                hide_labels=True,
                is_simulation=not active.oracle.is_person,
            )
            cycle = learner.cycle
            cycle.is_recorded = True
            with closing(cycle.run):
                round_ = Round(cycle, count=0, scores_pool=False, is_repeat=True)
                if round_.plan.labels:
                    self.trainers.fit(self.model, cycle.data, round_, self._folder_of_round(round_.plan.number))
                else:
                    round_.run_without_fit(self.trainers.first)

    def _logging(self, ranks: Ranks) -> AbstractContextManager[Callable[[], None]]:
        if ranks.rank:
            return nullcontext(lambda: None)
        return self.wandb.logging(self.folder, self.trainers.loggers)

    def _run_rounds(self, ranks: Ranks, send_rounds: Callable[[], None]) -> None:
        shown = 0
        while not self.active.done:
            number = self._next_round()
            log = None
            if self.wandb.project:
                log = log_path(self.folder, number)
            self.trainers.fit(self.model, self.data, self.active, self._folder_of_round(number), log)
            shown = self._show_rounds(shown)
            ranks.on_first(send_rounds)
        self._show_rounds(shown)

    def _next_round(self) -> int:
        """Return the number of the round that the next fit is. One with nothing new to learn repeats the last."""
        if self.active.learner.cycle.has_news():
            return len(self.active.rounds)
        return len(self.active.rounds) - 1

    def _folder_of_round(self, number: int) -> Path:
        return self.folder.path / f"round-{number}"

    def _show_rounds(self, shown: int) -> int:
        """Print the test scores of the rounds after the first ``shown``, and return how many have now been shown."""
        if not self.data.split.test:
            return 0
        rounds = self.active.rounds.to_dict("records")
        if rounds and not shown:
            self.say(console.table_header())
        for figures in rounds[shown:]:
            self.say(console.table_row(figures))
        return len(rounds)

    def _draw_map(self, ranks: Ranks, is_fitted: bool) -> None:
        learner = self.active.learner
        if not ranks.on_first(lambda: lacks_map(learner)):
            return
        if not is_fitted:
            learner.cycle.restore(self.trainers.first)
        self.model.to(self.trainers.device)
        ranks.on_first(lambda: map_queries(learner))

    def _finish(self) -> None:
        for line in self.active.conclusion():
            self.say(line)
        if not self.active.learner.run.ledger.rounds.count():
            return
        write_run_report(self.folder)
        if not self.is_benchmark:
            self._write_scores()

    def _write_scores(self) -> None:
        cycle = self.active.learner.cycle
        ledger = cycle.run.ledger
        if not cycle.can_score(cycle.run.questions.labels):
            self.say(f"{why_no_scores()}.")
            return
        if ledger.claims.records():  # so that their posts are sought among any new ones
            self.active.learner.claims.table()
        self.say(f"Every post's score: {write_scores(self.folder.path, ledger)}")
        if ledger.positive is None:
            self.say("It is in the table's order. To have misinformation first, name that class as --data.positive.")

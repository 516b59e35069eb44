"""The process that refits the model whenever the ledger has news, so that the page never waits."""

import copy
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from multiprocessing.sharedctypes import RawArray, RawValue
from typing import TypeVar

from tqdm import tqdm

from datamodules.corpora import Table
from datamodules.errors import InputError
from datamodules.features.encoder import Encoding, FrozenEncoder
from rumorsift import console
from rumorsift.cluster.ranks import end_with_parent
from rumorsift.labelling.enrolment import enrol
from rumorsift.labelling.experiment import Plan
from rumorsift.labelling.page.leads import find_leads
from rumorsift.loop.keeper import Keeper
from rumorsift.loop.memo import Memo
from rumorsift.loop.run import Run
from rumorsift.loop.scoring import as_read
from rumorsift.loop.start import Start, make_start
from rumorsift.settings import Settings
from rumorsift.store.ledger import LEDGER, Ledger

# Enough picks to last while the learner restarts. Energy is left out: the machine is mostly waiting for a person.
FOR_THE_PAGE = ["--active.initial=1", "--active.step=50", "--active.budget=1.0", "--energy.track=false"]
PATIENCE_SECONDS = 45
"""How long a run that has had the encoder waits for it, before it falls back on the wording."""
WORDING_ALONE = "Until it is done, scores come from the wording alone."
RETRY_SECONDS, ENCODER_RETRY_SECONDS = 2, 20
T = TypeVar("T")


class Board:
    """What the process tells the page, in shared memory with no lock, which a kill could leave held."""

    def __init__(self) -> None:
        self._message, self._stall = RawArray("c", 1000), RawArray("c", 1000)
        self.learnt, self.stalled_at = RawValue("q", -1), RawValue("d", 0)

    def tell(self, words: str) -> None:
        self._message.value = words.encode()[:999]

    def read(self) -> str:
        return (self._stall.value or self._message.value).decode(errors="ignore")

    def patiently(self, work: Callable[[], T]) -> T:
        """Try until the disk lets the work through, as it will once someone has made room."""
        while True:
            try:
                result = work()
            except OSError as error:
                words = f"The model cannot save its work, and will go on when it can: {console.one_line(error)}"
                self._stall.value, self.stalled_at.value = words.encode()[:999], time.time()
                time.sleep(RETRY_SECONDS)
            else:
                self._stall.value = b""
                return result


class Learner:
    """The page's handle on that process."""

    def __init__(self, arguments: list[str], table: Table, replaced: "Learner | None") -> None:
        self._board, context = Board(), multiprocessing.get_context("spawn")
        self._board.tell("The model is starting.")
        self._process = context.Process(target=_learn, args=(arguments, table, self._board), daemon=True)

        def start() -> None:  # both steps can wait seconds for a child's imports
            if replaced:
                replaced.stop()
            self._process.start()

        self._starting = threading.Thread(target=start, daemon=True)
        self._starting.start()

    def news(self) -> str:
        """Return what a person should know of the model, if anything."""
        message = self._board.read()
        return message if self.is_alive() else f"The model has stopped, but answers are still saved. {message}"

    def has_learnt(self, entries: int) -> bool:
        return self._board.learnt.value >= entries

    def has_stalled_since(self, moment: float) -> bool:
        return self._board.stalled_at.value > moment

    def is_alive(self) -> bool:
        return self._starting.is_alive() or self._process.is_alive()

    def stop(self) -> None:
        """End it. A round commits whole or not at all, so any moment will do."""
        self._starting.join()
        if self._process.pid:
            self._process.kill()
            self._process.join()


def _learn(arguments: list[str], table: Table, board: Board) -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server stops us
    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which a kill would leave behind
    console.prepare()
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        _keep_learning(arguments, table, board)
    except (InputError, OSError) as error:
        board.tell(console.one_line(error))
        console.say(f"The model has stopped: {console.one_line(error)}")


def _keep_learning(arguments: list[str], table: Table, board: Board) -> None:
    memo, tell = Memo(), board.tell

    def prepared(*more: str) -> tuple[Run, Start]:
        run = Run(Settings([*arguments, *FOR_THE_PAGE, *more]), memo, data=copy.copy(table))
        with closing(Ledger(run.folder.path / LEDGER)) as own:
            run.admit(enrol(own, run.data))
        texts = run.data.posts["text"].tolist()
        for encoder in (part for part in run.model.featurizers if isinstance(part, FrozenEncoder)):
            Encoding(encoder, run.trainers.device, progress=show_progress)(as_read(texts, run.model.keep_links))
        return run, make_start(run)

    def show_progress(share: float) -> None:
        tell(f"The encoder has read {share:.0%} of the text. {WORDING_ALONE}")

    def with_encoder() -> None:
        tell(f"The encoder is loading. {WORDING_ALONE}")
        while not full.done():
            try:
                full.set_result(prepared())
            except OSError as error:
                tell(f"The encoder will try again, after this: {console.one_line(error)}. {WORDING_ALONE}")
                time.sleep(ENCODER_RETRY_SECONDS)
            except Exception as error:
                full.set_exception(error)

    def learn_news() -> Plan | None:
        try:
            if not hasattr(run, "keeper"):
                run.keeper = Keeper(run, ledger, console.say)
            if plan := run.keeper.experiment.plan():
                run.fit_round(start, plan)
                board.patiently(lambda: ledger.update(leads=find_leads(run, start, plan)))
        except OSError:
            vars(run).pop("keeper", None)  # a new one mends any file that the round left half written
            raise
        return plan

    run, start = board.patiently(lambda: prepared("--model.encoder=null", "--active.strategy=Entropy"))
    full: Future[tuple[Run, Start]] = Future()
    threading.Thread(target=with_encoder, daemon=True).start()
    ledger, upgraded = Ledger(run.folder.path / LEDGER), False
    if ledger["model"] and ledger["model"]["init_args"].get("encoder"):
        wait([full], PATIENCE_SECONDS)

    while True:
        if full.done() and not upgraded:
            upgraded = True
            if error := full.exception():
                tell(f"Scores come from the wording alone, as the encoder failed: {console.one_line(error)}")
            else:
                run, start = full.result()
                tell("")
                for note in (*run.model_notes, *start.notes):
                    console.say(note)
        entries = board.patiently(ledger.entries)
        if not board.patiently(learn_news):
            time.sleep(0.1)
        board.learnt.value = entries

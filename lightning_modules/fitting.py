"""What a Trainer needs when it is one of many in a run."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.utilities.exceptions import SIGTERMException
from tqdm.auto import tqdm

from rumorsift_core.errors import require


class VanishingBar(Callback):
    """One bar for a whole fit, which leaves the table of rounds unbroken."""

    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        steps = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        total = None
        if steps > 0:
            total = steps
        is_hidden = None  # which leaves tqdm to hide it where there is no terminal
        if not trainer.is_global_zero:
            is_hidden = True
        self.bar = tqdm(desc=self.title, total=total, unit="step", leave=False, disable=is_hidden)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()


def require_precision(trainer: Trainer) -> None:
    """Refuse a precision that would change the type of the weights."""
    require(
        trainer.precision == "32-true" or "mixed" in trainer.precision,
        f"trainer.precision must be 32, bf16-mixed or 16-mixed, not {trainer.precision}",
    )


@contextmanager
def interruptible(trainer: Trainer) -> Iterator[None]:
    """Raise ``KeyboardInterrupt`` when Lightning catches a signal. It would exit, or go on to the next fit."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise KeyboardInterrupt from None
    except SystemExit:
        if not trainer.interrupted:
            raise
    finally:
        if handler and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)  # Lightning leaves Ctrl+C ignored
    if trainer.interrupted or trainer.received_sigterm:
        raise KeyboardInterrupt


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back Lightning's banners and advice about a Trainer that the user did not make."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric|torch)\b")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)

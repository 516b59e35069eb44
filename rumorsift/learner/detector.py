"""A trained model, outside the loop."""

import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import logit
from torch import Tensor

from datamodules.batches import UNLABELLED, Batches, Column, time_column
from datamodules.corpora.table import Vectors
from datamodules.features.extraction import Extractor
from datamodules.randomness import reseed
from datamodules.ranks import Ranks
from lightning_modules import PostClassifier
from lightning_modules.closed_form import ClosedForm
from rumorsift.describing.code import is_model_edited
from rumorsift.learner.rebuilding import saved_model
from rumorsift.learner.saved import build_model, load_weights
from rumorsift.learner.scoring import signals
from rumorsift_core.advice import Advice, opinions_in
from rumorsift_core.errors import OtherVersionError, require
from rumorsift_core.links import UNSPACED
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up, reading_ledger
from rumorsift_core.run.scores import prediction_columns
from rumorsift_core.tables.times import parse_times, read_times, with_zones
from rumorsift_core.vectors import GivenVectors, require_width

log = logging.getLogger(__name__)

CHUNK = 4096
"""Texts whose features are held at once."""
EDITED = "The model's code has changed since it was trained, so its weights may no longer suit it."
EXPLAINED_CHARACTERS = 600
EXPLAINED_PIECES = 40
WORD = re.compile(rf"\s*(?:[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+)")
Columns: TypeAlias = Mapping[str, Iterable[Any]] | pd.DataFrame


class Detector:
    """Scores texts that the model has never seen. It reads the feature cache.

    To score with a saved or an exported model, use ``Detector.load``.

    Args:
        model: A fitted model.
        device: The device to score on.
        timezone: The zone of times that state none. A run's model has its run's.
        store: Whether it adds the texts that it encodes to the feature cache.
    """

    def __init__(
        self,
        model: PostClassifier,
        device: str | torch.device = "cpu",
        timezone: str | None = None,
        store: bool = False,
    ) -> None:
        self.timezone = timezone
        self.model = model.to(device).eval()
        self._extractor = Extractor(store, keep_encoders=True)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle takes nothing of the feature cache with it.
        return type(self), (self.model, self.model.device, self.timezone, self._extractor.store)

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "cpu") -> Self:
        """Load a run's latest model from the run's folder or a copy of its ``model`` folder, or load an export."""
        path = Path(folder).expanduser()
        require(path.suffix != ".ckpt", f"{path} is a checkpoint: give its model's load_from_checkpoint to Detector")
        run = RunFolder(path)
        if path.name == "model" and not run.has_ledger:
            run = RunFolder(path.parent)
        home = path
        if run.has_ledger or run.model.is_dir():
            home = run.model
        saved, weights = saved_model(run, home)
        detector = cls(build_model(home, saved), device, look_up(run, Ledger.timezone))
        detector.load_weights(weights, run)
        if saved.stand_in:
            basis = "has a smaller encoder" if saved.init_args.get("encoder") else "reads the wording alone"
            log.warning(f"This model {basis}, as the run's encoder was not ready. Run label or fit again.")
        unlearnt = look_up(run, Ledger.unlearnt)
        if unlearnt:
            log.warning(f"This model has not learnt the last {unlearnt:,} answers. Run label or fit again.")
        if look_up(run, is_model_edited):
            log.warning(EDITED)
        return detector

    def load_weights(self, weights: bytes | dict[str, Tensor], run: RunFolder | None) -> None:
        """Give the model its weights. A stack that these libraries cannot load is fitted again from its ``run``."""
        try:
            load_weights(self.model, weights)
        except OtherVersionError as error:
            if not (run and self._fit_again(run)):
                raise
            log.warning(f"{error}. For now it was fitted again on the folder's labels, so its scores may differ.")

    @property
    def columns(self) -> list[str]:
        """The names of the columns that ``predict`` returns."""
        return prediction_columns(self.model.task.classes)

    def predict(
        self,
        texts: Iterable[str],
        times: Iterable[str] | None = None,
        advice: Columns | None = None,
        vectors: Vectors | None = None,
        ids: Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Return a row for each text, with the columns ``predicted`` and ``p_<class>``. A Series keeps its index.

        A model that was trained with ``use_time`` needs the posts' ``times`` too. A model from a live pool uses the
        times that are given, and scores a post that has no readable time by its text alone.

        ``advice`` has a value for each text under the name of any of the model's advisers, as a DataFrame does. A text
        that has none is scored by what the model learnt from the advice on other posts.

        A model that has learnt from vectors of your own needs ``vectors``, ``[N, D]``, as an array or a .npy file.

        A model that sets ``uses_ids`` is given the posts' ``ids``, or else None for each.
        """
        checked_texts, seconds = self._checked(texts, times)
        count = len(checked_texts)
        if ids is not None:
            ids = list(map(str, ids))
            require(len(ids) == count, "Give one id for each text")
        checked_vectors = self.checked_vectors(vectors, count)
        scores = self.score(checked_texts, seconds, self._advice(advice, count), checked_vectors, ids)
        if isinstance(texts, pd.Series):
            return scores.set_axis(texts.index)
        return scores

    def embed(
        self, texts: Iterable[str], times: Iterable[str] | None = None, vectors: Vectors | None = None
    ) -> np.ndarray:
        """Return the model's vectors for these texts, ``[N, D]``. The arguments are those of ``predict``."""
        require("embeddings" in self.model.supplies, f"This {type(self.model).__name__} has no vectors for its posts")
        checked_texts, seconds = self._checked(texts, times)
        checked_vectors = self.checked_vectors(vectors, len(checked_texts))
        return self.signal("embeddings", checked_texts, seconds, vectors=checked_vectors).numpy()

    def explain(
        self,
        text: str,
        time: str | None = None,
        advice: Mapping[str, Any] | None = None,
        vector: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Return the opening ``words`` of a text, each with its ``effect`` on the log odds of one class.

        The effect is how much the log odds fall when that word is left out, minus the fall for a typical word. In a
        long text, neighbouring words are grouped. The class is the misinformation class if there is one, and otherwise
        the predicted class. ``attrs`` holds the class's ``name``, and the text's ``probability`` of it. ``advice`` has
        the text's value for any of the model's advisers. Its own ``vector``, ``[D]``, stays as it is when a word is
        left out, so the effects are then those of the wording alone.
        """
        _, seconds = self._checked([text], [time] if time else None)
        pieces = _opening_pieces(text)
        rest = text[len("".join(pieces)) :]
        texts = [text]
        for left_out in range(len(pieces)):
            shorter = "".join([*pieces[:left_out], *pieces[left_out + 1 :], rest])
            texts.append(shorter.strip() or ".")
        if seconds:
            seconds *= len(texts)
        columns = {name: [value] * len(texts) for name, value in (advice or {}).items()}
        vectors = None
        if vector is not None:
            vectors = self.checked_vectors(np.array([vector] * len(texts)), len(texts))
        scores = self.score(texts, seconds, self._advice(columns, len(texts)), vectors)
        name = self.model.task.positive or scores["predicted"][0]
        odds = logit(scores[f"p_{name}"].to_numpy(float).clip(1e-6, 1 - 1e-6))
        effects = odds[0] - odds[1:]
        if len(effects) > 3:  # any shorter text gains the whole one as a neighbour, if that is in the pool
            effects -= np.median(effects)
        table = pd.DataFrame({"words": pieces, "effect": effects})
        table.attrs = {"name": name, "probability": float(scores[f"p_{name}"][0])}
        return table

    def score(
        self,
        texts: Sequence[str],
        seconds: Sequence[float] | None,
        advice: Advice | None = None,
        vectors: np.ndarray | None = None,
        ids: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Return the same as ``predict``, given the times as seconds since 1970, and advice by the texts' positions."""
        classes = self.model.task.classes
        probabilities = self.signal("probabilities", texts, seconds, advice, vectors, ids)
        probabilities = probabilities.reshape(len(texts), len(classes))
        table = pd.DataFrame(probabilities.numpy(), columns=self.columns[1:])
        table.insert(0, "predicted", [classes[index] for index in self.model.decide(probabilities).tolist()])
        return table

    def checked_vectors(self, vectors: Vectors | None, count: int) -> np.ndarray | None:
        """Return any vectors of that many texts as ``score`` takes them, ``[N, D]``, if they suit the model."""
        given = GivenVectors.of(vectors)
        if not given:
            return None
        array = given.open()
        require_width(self.model.task.vector_width, array.shape[1])
        require(len(array) == count, f"{given.title} has {len(array):,} vectors, and there are {count:,} texts")
        return given.take(array, np.arange(count))

    def _advice(self, columns: Columns | None, count: int) -> Advice | None:
        if columns is None:
            return None
        task = self.model.task
        require(isinstance(columns, Mapping | pd.DataFrame), 'Give the advice by adviser, as in {"llm": ["fake"]}')
        names = [name for name in task.advisers if name in columns]
        advisers = ", ".join(task.advisers) or "none"
        require(names or not list(columns), f"The advice names none of the model's advisers, which are {advisers}")
        by_adviser = {}
        for name in names:
            values = list(columns[name])
            require(len(values) == count, f"Give one value of {name} for each text")
            written = pd.Series(values, list(map(str, range(count))), dtype=object)
            by_adviser[name], notes = opinions_in(written, task, name)
            for note in notes:
                log.warning(note)
        return Advice(by_adviser)

    def _checked(self, texts: Iterable[str], times: Iterable[str] | None) -> tuple[list[str], list[float] | None]:
        texts = as_texts(texts)
        for row, text in enumerate(texts):
            require(isinstance(text, str) and text.strip(), f"Text {row} is {text!r}, and has nothing to score")
        is_live = self.model.takes_times
        if not texts or (is_live and times is None) or not (is_live or self.model.uses_time):
            return texts, None
        written = pd.Series([] if times is None else list(times), dtype="str").fillna("")
        require(len(written) == len(texts), "This model needs a time for each text")
        written = written.map(lambda time: with_zones(time, self.timezone))
        if is_live:  # a post may then lack its time
            seconds = read_times(written).seconds
            return texts, seconds.tolist()
        return texts, parse_times(written).tolist()

    def signal(
        self,
        name: str,
        texts: Sequence[str],
        seconds: Sequence[float] | None,
        advice: Advice | None = None,
        vectors: np.ndarray | None = None,
        ids: Sequence[str] | None = None,
    ) -> Tensor:
        """Return one of the model's signals, ``[N, ...]``. The other arguments are those of ``score``."""
        if not len(texts):
            return torch.empty(0, 0)
        if vectors is None:
            require_width(self.model.task.vector_width, 0)
        parts = []
        for start in range(0, len(texts), CHUNK):
            chunk = slice(start, start + CHUNK)
            pooled = None
            if vectors is not None:
                pooled = torch.from_numpy(vectors[chunk])[:, None]
            chunk_ids = None
            if ids is not None:
                chunk_ids = ids[chunk]
            batches = self._batches(texts[chunk], seconds[chunk] if seconds else None, pooled, chunk_ids)
            if advice is not None and advice.by_adviser:
                positions = pd.Index(map(str, range(len(texts))[chunk]), "str")
                opinions = torch.from_numpy(advice.as_array(positions, self.model.task))
                batches = replace(batches, columns={**batches.columns, "advice": opinions})
            parts.append(signals(self.model, batches, {name})[name].cpu())
        return torch.cat(parts)

    @torch.no_grad()
    def observe(self, texts: Sequence[str]) -> None:
        """Have a model that has just been built take these texts, in random order, as its pool."""
        pool = self._unprepared_batches(texts, None)
        self.model.observe(pool, replace(pool, rows=pool.rows[:0]))

    @torch.no_grad()
    def learn(self, texts: Sequence[str], classes: Tensor) -> None:
        """Fit a closed-form model to the texts' ``[N]`` classes."""
        assert isinstance(self.model, ClosedForm)
        batches = self._batches(texts, None)
        [batch] = self.model.on_device([batches.gather(batches.rows) | {"label": classes}])
        self.model.learn(batch)

    @torch.no_grad()
    def _batches(
        self,
        texts: Sequence[str],
        seconds: Sequence[float] | None,
        pooled: Tensor | None = None,
        ids: Sequence[str] | None = None,
    ) -> Batches:
        posts = self._unprepared_batches(texts, seconds, pooled, ids)
        return Batches(self.model.prepare(posts), posts.rows, posts.size)

    def _unprepared_batches(
        self,
        texts: Sequence[str],
        seconds: Sequence[float] | None,
        pooled: Tensor | None = None,
        ids: Sequence[str] | None = None,
    ) -> Batches:
        model = self.model.eval()
        domain = 0
        if model.task.target:
            domain = model.task.domains.index(model.task.target)
        columns: dict[str, Column] = {
            "label": torch.full((len(texts),), UNLABELLED),
            "domain": torch.full((len(texts),), domain),
            **self._extractor(model, texts, model.device, Ranks(), ids=ids).columns,
        }
        if pooled is not None:
            columns["pooled"] = pooled
        if seconds:
            columns["time"] = time_column(seconds)
        return Batches(columns, torch.arange(len(texts)), model.scoring_batch_size)

    def _fit_again(self, run: RunFolder) -> bool:
        """Repeat the last round's fit, if the folder holds its posts. Return whether it does."""
        if not run.has_ledger:
            return False
        with reading_ledger(run) as ledger:
            labels = ledger.answers.labels()
            rounds = ledger.rounds.count()
            seed = ledger.config["seed_everything"]
            posts = ledger.posts.find("id", labels)
        texts = {post.id: post.text for post in posts if post.text and post.domain in ("", self.model.task.target)}
        ids = [id_ for id_ in labels if id_ in texts]
        if not ids:
            return False
        reseed(seed, "training", rounds - 1)
        ids = [ids[position] for position in torch.randperm(len(ids)).tolist()]
        classes = torch.tensor([self.model.task.classes.index(labels[id_]) for id_ in ids])
        self.learn([texts[id_] for id_ in ids], classes)
        return True


def _opening_pieces(text: str) -> list[str]:
    """Return a text's opening words, in groups if there are many."""
    words = WORD.findall(text[:EXPLAINED_CHARACTERS])
    size = math.ceil(len(words) / EXPLAINED_PIECES) or 1
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]


def as_texts(texts: Iterable[str]) -> list[str]:
    """Return a list of texts. One text or a whole table would also be iterable, and is refused."""
    require(not isinstance(texts, str | pd.DataFrame), "Give a list of texts, or a column of them")
    return list(texts)

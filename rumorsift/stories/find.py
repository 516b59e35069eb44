"""From posts, a learner or a run's folder to their stories."""

from collections.abc import Callable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from datamodules.corpora.table import Source, Table
from datamodules.features.arithmetic import fastest_arithmetic
from lightning_modules import KernelDetector
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from rumorsift import console
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.stories.checked import ClaimFinder
from rumorsift.stories.claims import read_claims
from rumorsift.stories.copies import Copies
from rumorsift.stories.finder import StoryFinder
from rumorsift.stories.overview import Stories
from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.errors import require
from rumorsift_core.language import detect_language, encoder_for
from rumorsift_core.reading.contents import WHOLE_TABLE
from rumorsift_core.run.claims import Claim
from rumorsift_core.run.facts import StoryEncoder
from rumorsift_core.run.folder import LEDGER, RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.pools import pool_posts

CPU = torch.device("cpu")


def find_stories(
    posts: "ActiveLearner | Table | Source",
    claims: str | PathLike[str] | pd.DataFrame | None = None,
    encoder: str | None = "auto",
    say: Callable[[str], None] = console.say,
) -> Stories:
    """Group posts by the claim that they make, and match them with known fact-checks.

    Args:
        posts: A file, a DataFrame, a Table, a learner or a run's folder. Only the last two save the stories, keep their
            ids between calls, and use labels and scores.
        claims: Known fact-checks, as a table or as ClaimReview JSON. A run's folder keeps the last ones it was given.
        encoder: A name on the Hugging Face hub, a folder, or None to compare the wording alone. With auto it is the
            run's own, or one that suits the posts' language.
        say: A function that is called with each message for the user.
    """
    known = None if claims is None else read_claims(claims, say)
    if isinstance(posts, str | PathLike) and (Path(posts).expanduser() / LEDGER).exists():
        return stories_of_run(RunFolder(Path(posts)), known, encoder, say)
    if not isinstance(posts, ActiveLearner):
        posts = ActiveLearner(KernelDetector(encoder), posts if isinstance(posts, Table) else Table(posts), say=say)
    return stories_of_learner(posts, known, encoder)


def stories_of_learner(learner: ActiveLearner, claims: list[Claim] | None, encoder: str | None = "auto") -> Stories:
    """Bring a learner's scores and stories up to date."""
    with learner.run.folder.locked():
        learner.cycle.catch_up()
        require(learner.data.split.pool, "There are no posts yet: add some")
        if len(learner.run.questions.labels) < len(learner.data.split.pool):
            learner.refit()
        own, language = learner.config["model"].get("init_args", {}), learner.data.language
        learner.run.ledger.wanted_encoder = own.get("encoder", "auto") or ""  # a folder has no settings until a fit
        arithmetic = learner.arithmetic(learner.device)
        chosen = story_encoder(own if encoder == "auto" else {"encoder": encoder}, language, arithmetic)
        copies = Copies(learner.run.ledger)
        _update(learner.run.ledger, copies, chosen, claims, language, learner.device)
        return Stories(learner.run.folder.path, learner.run.ledger, copies, learner.data.title)


def stories_of_run(
    folder: RunFolder, claims: list[Claim] | None, encoder: str | None, say: Callable[[str], None]
) -> Stories:
    """Bring a folder's stories up to date. Its model and scores stay as they are."""
    with folder.reading() as ledger:
        has_posts = ledger.holds_posts and len(texts := pool_posts(ledger, 0, ledger.posts.count())["text"])
        require(has_posts, f"{folder.path} holds no posts: run label or fit on it once, with its table")
        if folder.is_in_use and ledger.story_encoder and claims is None and encoder == "auto":
            say(f"{folder.path} is in use, so these are its stories as they stand.")
            return Stories(folder.path, ledger, Copies(ledger), title_of(folder, ledger))
    with folder.locked(), closing(folder.open_ledger()) as ledger:
        given = ledger.config.get("data", {}).get("init_args", {}).get("language")
        ledger.arithmetic = ledger.arithmetic or fastest_arithmetic(CPU, KernelDetector.suits_eight_bits)
        language, stored = given or detect_language(texts.tolist()), ledger.story_encoder
        if encoder == "auto" and stored and stored.name:
            chosen = stored
        else:
            settings = _model_settings(ledger) if encoder == "auto" else {"encoder": encoder}
            chosen = story_encoder(settings, language, ledger.arithmetic)
        copies = Copies(ledger)
        _update(ledger, copies, chosen, claims, language, CPU)
        return Stories(folder.path, ledger, copies, title_of(folder, ledger))


def title_of(folder: RunFolder, ledger: Ledger) -> str:
    """Return the name of a run's posts."""
    return ledger.data.name.removesuffix(f", {WHOLE_TABLE}") if ledger.data else folder.path.resolve().name


def story_encoder(settings: Mapping[str, Any], language: str, arithmetic: Arithmetic | None) -> StoryEncoder:
    """Return the exact encoder that a model's settings name, so that the features which it has cached serve."""
    if (name := settings.get("encoder", "auto")) is None:
        return StoryEncoder(None)
    name, precision = encoder_for(language) if name == "auto" else name, settings.get("encoder_precision", "auto")
    exact = TextEncoder(name, settings.get("revision"), DEPTHS, precision=precision).frozen.within(arithmetic)
    return StoryEncoder(exact.name, exact.version, settings.get("max_length", 128), exact.precision)


def _model_settings(ledger: Ledger) -> Mapping[str, Any]:
    if not ledger.config or (ledger.model and ledger.model.stand_in):  # the page may have stopped early
        return {"encoder": ledger.wanted_encoder or None}
    return ledger.config["model"].get("init_args", {})


def _update(
    ledger: Ledger,
    copies: Copies,
    encoder: StoryEncoder,
    claims: list[Claim] | None,
    language: str,
    device: torch.device,
) -> None:
    if claims is not None:
        ledger.stories.replace_claims(claims)
    StoryFinder(ledger, encoder, copies, device).update()
    if ledger.stories.claim_count():
        finder = ClaimFinder(ledger, encoder.name, language)
        while finder.update():
            pass

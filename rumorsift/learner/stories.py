"""From posts, a learner or a run's folder to their stories."""

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path

import pandas as pd
import torch

from datamodules.corpora.table import Source, Table
from datamodules.features.arithmetic import fastest_arithmetic
from lightning_modules import KernelDetector
from rumorsift import console
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.rebuilding import fit_again, make_again
from rumorsift.learner.story_keeper import StoryKeeper
from rumorsift.stories.claims.follower import ClaimFollower
from rumorsift.stories.copies import Copies
from rumorsift.stories.fact_checks.checked import FactCheckFinder
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift.stories.fact_checks.source import FactChecks
from rumorsift.stories.finder import StoryFinder
from rumorsift.stories.overview import Stories
from rumorsift.stories.run_encoder import model_settings, story_encoder
from rumorsift.stories.standing import stories_in_use, title_of
from rumorsift_core.errors import InputError, LostFileError, require
from rumorsift_core.language import detect_language
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.facts import StoryEncoder
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up, working_copy
from rumorsift_core.run.pools import pool_posts
from rumorsift_core.run.run import Run
from rumorsift_core.run.scores import SAVED, has_lost_scores
from rumorsift_core.storage import LEDGER

CPU = torch.device("cpu")
Say = Callable[[str], None]


def find_stories(
    posts: "ActiveLearner | Table | Source",
    claims: str | PathLike[str] | pd.DataFrame | FactChecks | None = None,
    encoder: str | None = "auto",
    say: Callable[[str], None] = console.say,
) -> Stories:
    """Group posts by the claim that they make, and match them with known fact-checks.

    Args:
        posts: A file, a DataFrame, a Table, a learner or a run's folder. Only the last two save the stories, keep their
            ids between calls, and use labels and scores.
        claims: Known fact-checks, as a table or as ClaimReview JSON. ``FactChecks`` can name their columns. A run's
            folder keeps the last ones it was given.
        encoder: A name on the Hugging Face hub, a folder, or None to compare the wording alone. With auto it is the
            run's own, or one that suits the posts' language.
        say: A function that is called with each message for the user.
    """
    known_claims = None
    if claims is not None:
        known_claims = read_fact_checks(claims, say)
    if isinstance(posts, ActiveLearner):
        return stories_of_learner(posts, known_claims, encoder)
    if isinstance(posts, str | PathLike) and (Path(posts).expanduser() / LEDGER).exists():
        return stories_of_run(RunFolder(Path(posts)), known_claims, encoder, say)
    if not isinstance(posts, Table):
        posts = Table(posts)
    learner = ActiveLearner(KernelDetector(encoder), posts, say=say)
    return stories_of_learner(learner, known_claims, encoder)


def stories_of_learner(learner: ActiveLearner, claims: list[FactCheck] | None, encoder: str | None = "auto") -> Stories:
    """Bring a learner's scores and stories up to date."""
    run = learner.run
    with run.locked():
        keeper = StoryKeeper(learner.cycle, learner.device, learner.refit)
        keeper.refit()
        require(learner.data.split.pool, "There are no posts yet: add some")
        copies = Copies(run.ledger)
        _update(run.ledger, copies, keeper.encoder(encoder), claims, learner.data.language, learner.device)
        return Stories(run.ledger, copies, learner.data.title)


def stories_of_run(folder: RunFolder, claims: list[FactCheck] | None, encoder: str | None, say: Say) -> Stories:
    """Bring a folder's stories up to date. Its model and scores stay as they are, unless they are lost."""
    if not folder.is_writable:
        say(f"{folder.path} is read-only, so nothing is saved there.")
        return _stories_of_a_copy(folder, claims, encoder, say)
    if claims is None and encoder == "auto" and folder.is_in_use:
        standing = stories_in_use(folder, say)
        if standing:
            return standing
        say(f"{folder.path} is in use, so nothing is saved there.")
        return _stories_of_a_copy(folder, claims, encoder, say)
    with folder.locked(), closing(Run(folder)) as run:
        return _updated_stories(run, folder, claims, encoder, say)


def stories_by_all_answers(folder: RunFolder, say: Say) -> Stories:
    """Do as ``stories_of_run``, but let a copy of the model learn any answers that came after its last round."""
    if not look_up(folder, lambda ledger: ledger.model and ledger.unlearnt() and not ledger.is_benchmark):
        return stories_of_run(folder, None, "auto", say)
    with working_copy(folder) as copy, closing(Run(copy)) as run:
        assert run.ledger.model
        try:
            fit_again(run, run.ledger.model)
        except InputError as error:
            message = f"The model has yet to learn the last labels, and cannot be fitted here. {error}"
            raise InputError(message) from error
        return _updated_stories(run, folder, None, "auto", say)


def _stories_of_a_copy(folder: RunFolder, claims: list[FactCheck] | None, encoder: str | None, say: Say) -> Stories:
    with working_copy(folder) as copy, closing(Run(copy)) as run:
        return _updated_stories(run, folder, claims, encoder, say)


def _updated_stories(
    run: Run, home: RunFolder, claims: list[FactCheck] | None, encoder: str | None, say: Say
) -> Stories:
    """``home`` is the folder that the user named, of which ``run`` may be a copy."""
    ledger = run.ledger
    texts = pool_posts(ledger)["text"]
    require(len(texts), f"{home.path} holds no posts: run label or fit on it once, with its table")
    if has_lost_scores(ledger):
        try:
            make_again(run.folder, LostFileError(f"{home.path / SAVED} is missing or damaged"), needs_scores=True)
        except InputError as error:
            say(f"The stories go without the model's guesses. {error}.")

    arithmetic = run.arithmetic(fastest_arithmetic(CPU, KernelDetector.suits_eight_bits))
    language = ledger.arguments("data").get("language")
    if not language:
        language = detect_language(texts.tolist())
    exact_encoder = ledger.story_encoder
    if encoder != "auto":
        exact_encoder = story_encoder({"encoder": encoder}, language, arithmetic)
    elif exact_encoder is None or exact_encoder.name is None:
        exact_encoder = story_encoder(model_settings(ledger), language, arithmetic)
    copies = Copies(ledger)
    _update(ledger, copies, exact_encoder, claims, language, CPU)
    return Stories(ledger, copies, title_of(home, ledger))


def _update(
    ledger: Ledger,
    copies: Copies,
    encoder: StoryEncoder,
    claims: list[FactCheck] | None,
    language: str,
    device: torch.device,
) -> None:
    if claims is not None:
        ledger.stories.replace_fact_checks(claims)
    story_finder = StoryFinder(ledger, encoder, copies, device)  # held, so that its encoder stays loaded for the claims
    if ledger.story_encoder != encoder or not ledger.has_sought_claims():
        story_finder.update()
        if ledger.claims.records():
            ClaimFollower(ledger).update(story_finder.pool())
    if ledger.stories.fact_check_count():
        fact_check_finder = FactCheckFinder(ledger, encoder.name, language)
        while fact_check_finder.update():
            pass

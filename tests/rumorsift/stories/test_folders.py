"""The stories of a folder that is read-only, is in use, or has lost a derived file."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from filelock import FileLock

from rumorsift import ActiveLearner, Demo, KernelDetector, Table, find_stories, write_briefing
from rumorsift.stories.claims.follower import ClaimFollower
from rumorsift.stories.copies import Copies
from rumorsift.stories.finder import StoryFinder
from rumorsift.stories.standing import stories_with_sought_claims
from rumorsift.stories.summary import read_summary, rows_for_page, save_summary, summary_version
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import recorded_identity
from tests.events import CLAIMS, event
from tests.read_only import run_read_only
from tests.support import contents, unpack_released

SCORES = Path("run/.scores.parquet")


def lose(path):
    path.unlink()


def damage(path):
    content = bytearray(path.read_bytes())
    content[50:70] = bytes(20 * [0xFF])
    path.write_bytes(content)


@pytest.fixture
def learner():
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(event()), classes="fake,real"), run_dir="run")
    learner.teach({"dam-0": "fake", "dam-1": "fake", "aid-0": "real", "aid-1": "real"})
    find_stories(learner)
    return learner


@pytest.mark.parametrize("archive", ["format-3-person", "format-4-person", "format-5-kernel", "format-7-kernel"])
def test_a_read_only_folder_gives_the_stories_that_it_would_if_it_could_be_written_to(lightning, archive):
    [run] = unpack_released(archive)
    assert "is read-only" in run_read_only(run, "stories", run, "--output", "first")
    lightning("stories", run, "--output", "second")
    assert Path("first/stories.csv").read_bytes() == Path("second/stories.csv").read_bytes()


@pytest.mark.parametrize("spoil", [lose, damage])
def test_lost_scores_are_made_again(learner, spoil):
    before = find_stories("run").posts
    assert before["guess"].count() == len(before) - 4
    for source in ("run", learner):
        spoil(SCORES)
        pd.testing.assert_frame_equal(find_stories(source).posts, before)
        assert SCORES.exists()
    assert learner.run.ledger.rounds.count() == 1


@pytest.mark.usefixtures("learner")
def test_a_read_only_folder_that_has_lost_its_scores_still_has_guesses():
    lose(SCORES)
    run_read_only("run", "stories", "run")
    assert "Model’s guess" in Path("briefing/briefing.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("learner")
def test_so_does_a_folder_that_is_in_use():
    guesses = find_stories("run").posts["guess"]
    lose(SCORES)
    with FileLock("run/.lock"):
        before = contents("run")
        assert find_stories("run").posts["guess"].equals(guesses)
        assert contents("run") == before


def test_a_folder_in_use_that_has_no_stories_yet_gives_those_that_it_will_have():
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(event()), classes="fake,real"), run_dir="run")
    learner.teach({"dam-0": "fake", "aid-0": "real"})
    learner.refit()
    said = []
    with FileLock("run/.lock"):
        before = contents("run")
        early = find_stories("run", say=said.append)
        assert contents("run") == before
    assert said == ["run is in use, so nothing is saved there."]
    pd.testing.assert_frame_equal(early.posts, find_stories("run").posts)


def shown_without_torch():
    command = [sys.executable, "-X", "importtime", "-m", "rumorsift", "claims", "run"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "torch" not in shown.stderr
    return shown.stdout


@pytest.fixture
def follower(encoder):
    """A learner that has sought two claims."""
    learner = ActiveLearner(KernelDetector(encoder), Table(pd.DataFrame(event()), classes="fake,real"), run_dir="run")
    learner.teach({"dam-0": "fake", "aid-0": "real"})
    for name in ("dam", "tap"):
        learner.claims.add(CLAIMS[name])
    find_stories(learner)
    return learner


def test_claims_that_need_no_work_are_shown_without_importing_torch(follower):
    shown = shown_without_torch()
    assert all(str(claim.reach()) in shown for claim in follower.claims)
    follower.teach({"dam-1": "fake"})
    with FileLock("run/.lock"):
        assert shown_without_torch().startswith("run is in use, so these are its stories and claims as they stand.")


CHANGES = {
    "a post": lambda learner: learner.add(pd.DataFrame({"text": [f"{CLAIMS['dam']}, they say in town"]})),
    "a label": lambda learner: learner.teach({"dam-1": "real"}),
    "an answer": lambda learner: learner.claims[1].teach({"dam-2": False}),
    "a wording": lambda learner: learner.claims[1].update(CLAIMS["aid"]),
    "a claim": lambda learner: learner.claims.add(CLAIMS["aid"]),
    "an erasure": lambda learner: learner.forget("dam-3"),
    "an encoder": lambda learner: find_stories(learner, encoder=None),
    "lost scores": lambda learner: lose(SCORES),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_has_the_claims_worked_out_again(follower, change):
    assert stories_with_sought_claims(RunFolder("run"))
    CHANGES[change](follower)
    assert stories_with_sought_claims(RunFolder("run")) is None
    find_stories(follower)
    assert stories_with_sought_claims(RunFolder("run"))


def test_so_does_a_search_that_ended_among_only_some_of_the_posts(follower):
    ledger = follower.run.ledger
    finder = StoryFinder(ledger, ledger.story_encoder, Copies(ledger), torch.device("cpu"))
    finder.update(until=10)
    ClaimFollower(ledger).update(finder.pool(), most=1)
    assert stories_with_sought_claims(RunFolder("run")) is None


def test_so_do_posts_that_come_after_a_search_that_expected_them(follower):
    ledger = follower.run.ledger
    finder = StoryFinder(ledger, ledger.story_encoder, Copies(ledger), torch.device("cpu"))
    finder.update(until=ledger.posts.count() + 1)
    ClaimFollower(ledger).update(finder.pool())
    CHANGES["a post"](follower)
    assert not ledger.has_sought_claims()


def test_a_claim_that_comes_back_from_a_merge_is_sought_among_later_posts(follower):
    follower.claims[1].merge(follower.claims[2])
    follower.add(pd.DataFrame({"text": [f"{CLAIMS['tap']}, they say in town"]}))
    find_stories(follower)
    follower.claims.undo()
    follower.claims[1].reach()
    assert find_stories("run").reaches[2].posts == follower.claims[2].reach().posts == 21


def test_predict_says_that_a_folder_in_use_has_no_model_yet(lightning):
    ActiveLearner(KernelDetector(None), Table(pd.DataFrame(event()), classes="fake,real"), run_dir="run")
    Path("posts.csv").write_text("text\nThe dam has burst\n")
    with FileLock("run/.lock"):
        said = lightning("predict", "--run_dir", "run", "--input", "posts.csv", "--output", "out.csv", status=2).err
    assert "holds no trained model" in said


def test_the_user_is_told_of_scores_that_cannot_be_made_again():
    learner = ActiveLearner(KernelDetector(None, use_source=False), Demo(), run_dir="run")
    learner.teach(dict(zip(learner.query(2).index, Demo.classes, strict=True)))
    learner.refit()
    damage(SCORES)
    said = []
    stories = find_stories("run", say=said.append)
    assert stories.posts["guess"].isna().all()
    assert "file of scores is lost" in write_briefing(stories, "out").read_text(encoding="utf-8")
    assert "go without the model's guesses" in said[0]


@pytest.mark.parametrize("spoil", [lose, damage])
def test_a_lost_summary_has_no_version_until_it_is_saved_again(learner, spoil):
    folder = Path("run")
    ledger = learner.run.ledger
    copies = Copies(ledger)
    copies.update()
    for _ in range(2):
        assert summary_version(folder) is None
        save_summary(
            folder, ledger, rows_for_page(ledger, copies.frame, pd.Series(ledger.stories.by_post()), set()), None
        )
        assert summary_version(folder)
        assert read_summary(folder)[0]["labelled"].sum() == 4
        spoil(folder / ".story-summary.parquet")


@pytest.mark.parametrize(("options", "pieces"), [([], 1), (["--model.pieces", 4], 4)])
def test_a_recorded_default_stays_unless_that_setting_is_given(lightning, options, pieces):
    run, *_ = unpack_released("format-2-person")
    for _ in range(2):
        lightning("stories", "posts.csv", "--run_dir", run, "--model.encoder", "null", *options)
        identity = recorded_identity(RunFolder(run))
        assert identity.settings["model.pieces"] == pieces
        assert ("model.pieces" in identity.changed) == bool(options)

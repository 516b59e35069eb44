"""A story's range, its growth and its grouping, where a plain count would mislead."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rumorsift import ActiveLearner, KernelDetector, Table, find_stories, write_briefing
from rumorsift.store.scores import read_scores, save_scores
from tests.events import CLAIMS, START, event, story_posts


def by_name(found):
    """Return the stories' table, indexed by the start of their posts' ids."""
    names = found.posts.reset_index().groupby("story")["id"].first().str[:3]
    return found.table.rename(index=names)


def labelled_event(rows):
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(rows), classes="fake,real"), run_dir="run")
    learner.teach({"dam-0": "fake", "dam-1": "fake", "dam-2": "real", "aid-0": "real", "aid-1": "real"})
    return learner


def range_with_scores_of(chance, rows, story):
    """Return a story's range, where the model gives every post that chance of being fake."""
    learner = labelled_event(rows)
    find_stories(learner)
    ids = read_scores(learner.folder.path).index
    scores = pd.DataFrame({"fake": chance, "real": 1 - chance}, ids)
    save_scores(learner.folder.path, scores, scores.idxmax(axis=1), [], False)
    return by_name(find_stories("run")).loc[story, ["share_low", "share", "share_high"]].tolist()


def test_a_range_is_the_beta_binomial_that_is_worked_by_hand():
    # Each side has a quarter, its labels, and its part of the three that the scores are worth. 27 posts have no label.
    others = stats.betabinom.ppf([0.05, 0.5, 0.95], 27, 0.25 + 2 + 3 * 0.8, 0.25 + 1 + 3 * 0.2)
    assert range_with_scores_of(0.8, event(), "dam") == pytest.approx((2 + others) / 30)


def test_a_model_that_is_certain_cannot_close_a_range():
    low, _, high = range_with_scores_of(0.0, event(), "aid")
    assert (low, high) == (0, 0.25)


def test_the_copies_of_one_post_are_one_draw():
    copies = [story_posts("dam", 4)[3] | {"id": f"dam-copy-{n}"} for n in range(270)]
    low, _, high = range_with_scores_of(0.8, [*event(), *copies], "dam")
    assert (low, high) == pytest.approx((2 / 300, 299 / 300))


def test_a_new_hoax_has_no_figure_until_it_is_checked():
    learner = labelled_event([*story_posts("dam", 30), *story_posts("aid", 12), *story_posts("tap", 20)])
    learner.refit()
    learner.add(pd.DataFrame(story_posts("zoo", 30, 300)))
    found = find_stories(learner)
    assert by_name(found)["share"].notna().to_dict() == {"dam": True, "aid": True, "tap": False, "zoo": False}
    assert "Not checked" in write_briefing(found, "out").read_text(encoding="utf-8")

    for labels, is_checked in ((1, False), (6, True)):
        learner.teach({f"zoo-{n}": "fake" for n in range(labels)})
        assert (learner.scores().loc["zoo-29", "status"] == "scored") == is_checked
        assert by_name(find_stories(learner))["share"].notna()["zoo"] == is_checked


def stories_of(rows):
    return find_stories(pd.DataFrame(rows), encoder=None)


@pytest.mark.parametrize("hours", [[3], [11], [3, 7, 11]])
def test_a_wrong_clock_leaves_growth_as_it_was(hours):
    times = [(START + pd.Timedelta(hours=4 + ahead)).isoformat() for ahead in hours]
    strays = [post | {"time": time} for post, time in zip(story_posts("tap", 23)[20:], times, strict=False)]
    found = stories_of([*event(), *strays])
    assert by_name(found).query("rising")[["recent", "before"]].to_dict("index") == {"zoo": {"recent": 9, "before": 0}}
    assert "whose time stands apart" in write_briefing(found, "out").read_text(encoding="utf-8")


def test_a_burst_after_a_silence_is_no_wrong_clock():
    found = stories_of([*story_posts("dam", 30), *story_posts("tap", 20), *story_posts("zoo", 9, 900, 1)])
    assert by_name(found).loc["zoo", ["recent", "rising"]].tolist() == [9, True]


def numbered(name, count, first_minute, every):
    posts = story_posts(name, count, first_minute, every)
    return [post | {"text": f"{post['text']} {n}"} for n, post in enumerate(posts)]


def test_late_in_a_long_event_the_story_that_has_just_begun_leads_and_a_fading_one_is_not_flagged():
    fading = numbered("tap", 50, 700, 2)
    found = stories_of([*numbered("dam", 480, 0, 2), *fading, *numbered("zoo", 25, 952, 0.3)])
    table = by_name(found)
    assert (table["growth"].idxmax(), table.index[table["rising"]].tolist()) == ("zoo", ["zoo"])


def random_words(random, count):
    return " ".join("".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 7)) for _ in range(count))


def test_only_the_three_fastest_new_stories_are_flagged():
    random = np.random.default_rng(0)
    rows = story_posts("dam", 30)
    for size in range(5, 11):
        claim = random_words(random, 8)
        rows += [post | {"id": f"{size}-{post['id']}", "text": claim} for post in story_posts("zoo", size, 232, 0.1)]
    assert stories_of(rows).table.query("rising")["size"].tolist() == [10, 9, 8]


@pytest.mark.parametrize("others", [60, 0])
def test_a_claim_that_dominates_its_file_is_one_story(others):
    random = np.random.default_rng(0)
    flood = [f"RT @u{n}: {CLAIMS['dam']} {random_words(random, 2)}" for n in range(600)]
    found = stories_of({"text": [*flood, *(random_words(random, 10) for _ in range(others))]})
    assert found.table["size"].iloc[0] == 600
    assert found.posts["story"][:600].nunique() == 1


def test_a_footer_that_every_post_has_is_no_claim():
    random = np.random.default_rng(0)
    footer = "Subscribe to the Daily Courier channel for all of the latest news and updates"
    found = stories_of({"text": [f"{random_words(random, 8)} {footer}" for _ in range(100)]})
    assert found.table["size"].max() < 5

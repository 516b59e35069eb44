"""A story's range, its growth and its grouping, where a plain count would mislead."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rumorsift import ActiveLearner, KernelDetector, Table, find_stories, write_briefing
from rumorsift.stories.shares import shuffled
from rumorsift_core.run.scores import read_saved_scores, scores_path, scores_table
from tests.events import CLAIMS, START, event, story_posts


def by_name(found):
    """Return the stories' table, indexed by the start of their posts' ids."""
    names = found.posts.reset_index().groupby("story")["id"].first().str[:3]
    return found.table.rename(index=names)


def labelled_event(rows):
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(rows), classes="fake,real"), run_dir="run")
    learner.teach({"dam-0": "fake", "dam-1": "fake", "dam-2": "real", "aid-0": "real", "aid-1": "real"})
    return learner


def range_with_scores_of(chance, learner, story):
    """Return a story's range, where the model gives every post that chance of being fake."""
    find_stories(learner)
    ids = read_saved_scores(scores_path(learner.run.ledger)).index
    scores = pd.DataFrame({"fake": chance, "real": 1 - chance}, ids)
    learner.run.files.save_scores(scores_table(scores, scores.idxmax(axis=1), [], False), 0)
    return by_name(find_stories("run")).loc[story, ["share_low", "share", "share_high"]].tolist()


def test_a_range_is_the_beta_binomial_that_is_worked_by_hand():
    # Each side has a quarter, its labels, and its part of the three that the scores are worth. 27 posts have no label.
    others = stats.betabinom.ppf([0.05, 0.5, 0.95], 27, 0.25 + 2 + 3 * 0.8, 0.25 + 1 + 3 * 0.2)
    assert range_with_scores_of(0.8, labelled_event(event()), "dam") == pytest.approx((2 + others) / 30)


@pytest.mark.parametrize(("places", "worth"), [(slice(0, 9), 9), (slice(15, 24), 3)])
def test_labels_of_posts_that_were_picked_out_count_as_three_unless_they_head_the_storys_list(places, worth):
    ids = [post["id"] for post in story_posts("dam", 30)]
    listed = [ids[place] for place in shuffled(ids)]
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(event()), classes="fake,real"), run_dir="run")
    learner.teach({"aid-0": "real"} | dict.fromkeys(listed[places], "fake"))
    others = stats.betabinom.ppf([0.05, 0.5, 0.95], 21, 0.25 + worth + 3 * 0.5, 0.25 + 3 * 0.5)
    assert range_with_scores_of(0.5, learner, "dam") == pytest.approx((9 + others) / 30)


def test_a_model_that_is_certain_cannot_close_a_range():
    low, _, high = range_with_scores_of(0.0, labelled_event(event()), "aid")
    assert (low, high) == (0, 0.25)


def test_the_copies_of_one_post_are_one_draw():
    copies = [story_posts("dam", 4)[3] | {"id": f"dam-copy-{n}"} for n in range(270)]
    low, _, high = range_with_scores_of(0.8, labelled_event([*event(), *copies]), "dam")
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


@pytest.mark.parametrize("are_copies", [True, False])
def test_five_misdated_posts_that_are_no_burst_leave_growth_as_it_was(are_copies):
    strays = [*story_posts("tap", 23)[20:], *story_posts("aid", 14)[12:]]
    if are_copies:
        strays = [strays[0] | {"id": f"tap-copy-{n}"} for n in range(5)]
    ahead = START + pd.Timedelta(hours=7)
    found = stories_of([*event(), *(post | {"time": ahead.isoformat()} for post in strays)])
    assert found.period.end == (START + pd.Timedelta(hours=4)).timestamp()
    assert by_name(found).query("rising")["recent"].to_dict() == {"zoo": 9}


def test_a_last_post_after_a_pause_like_earlier_ones_is_kept():
    spells = [story_posts("dam", 40, 180 * spell, 0.5)[10 * spell :][:10] for spell in range(4)]
    last = story_posts("tap", 1, 720)
    found = stories_of([post for posts in (*spells, last) for post in posts])
    assert found.period.end == (START + pd.Timedelta(minutes=720)).timestamp()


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


@pytest.mark.parametrize("count", [30, 200])
def test_a_hoax_of_the_last_day_is_new_in_a_month_however_large_it_is(count):
    hoax = numbered("zoo", count, 29 * 1440 + 60, 23 * 60 / count)
    assert by_name(stories_of([*numbered("dam", 121, 0, 360), *hoax]))["new"].to_dict() == {"dam": False, "zoo": True}


def test_steady_stories_are_not_new_in_a_file_of_little_more_than_an_hour():
    assert not stories_of([post for name in CLAIMS for post in numbered(name, 75, 0, 1)]).table["new"].any()


def test_a_hoax_is_new_in_an_events_second_hour_and_a_date_in_1970_is_not_its_start():
    hoax = story_posts("zoo", 18, 85, 1.5)
    hoax[5]["time"] = "1970-01-01T00:00:00+00:00"
    table = by_name(stories_of([*numbered("dam", 220, 0, 0.5), *hoax]))
    assert table["new"].to_dict() == {"dam": False, "zoo": True}
    assert table.loc["zoo", "began"] == START + pd.Timedelta(minutes=85)


@pytest.mark.parametrize("copied", range(3))
def test_a_flood_of_copies_gives_its_story_its_title(copied):
    posts = story_posts("zoo", 3)
    flood = [posts[copied] | {"id": f"zoo-copy-{n}"} for n in range(50)]
    table = by_name(stories_of([*story_posts("dam", 30), *posts, *flood]))
    assert table.loc["zoo", ["size", "title"]].tolist() == [53, posts[copied]["text"]]


def test_posts_that_are_copied_steadily_do_not_shorten_the_window():
    first = story_posts("aid", 5, 30 * 1440 - 15, 0)
    again = [post | {"id": f"{post['id']}-copy"} for post in story_posts("aid", 5, 30 * 1440 - 1, 0)]
    assert stories_of([*numbered("dam", 121, 0, 360), *first, *again]).period.window == "hour"


def test_copies_of_one_post_do_not_shorten_the_window():
    spam = [story_posts("aid", 1, 30 * 1440)[0] | {"id": f"aid-copy-{n}"} for n in range(5)]
    rows = [*numbered("dam", 121, 0, 360), *numbered("zoo", 30, 29 * 1440 + 60, 46)]
    assert stories_of(rows).period.window == "day"
    assert stories_of([*rows, *spam]).period.window == "day"


@pytest.mark.parametrize("every", [0, 60])
def test_many_posts_with_wrong_clocks_leave_a_large_files_growth_as_it_was(every):
    found = stories_of([*numbered("dam", 600, 0, 0.4), *story_posts("zoo", 9, 232, 1), *scattered(10, 420, every)])
    assert found.period.end == (START + pd.Timedelta(hours=4)).timestamp()


def test_a_steady_hoax_that_began_half_an_hour_ago_is_listed_as_new():
    found = stories_of([*numbered("dam", 480, 0, 0.5), *story_posts("zoo", 18, 213, 1.5)])
    table = by_name(found)
    assert table[["new", "rising"]].to_numpy().tolist() == [[False, False], [True, False]]
    page = write_briefing(found, "out").read_text(encoding="utf-8")
    assert CLAIMS["zoo"] in page.split("<h2>New in the last hour</h2>")[1].split("</table>")[0]


def test_the_briefings_total_says_how_many_posts_are_no_copies():
    copies = [story_posts("dam", 1)[0] | {"id": f"dam-copy-{n}"} for n in range(9)]
    page = write_briefing(stories_of([*event(), *copies]), "out").read_text(encoding="utf-8")
    assert "80 posts (71 without their copies)" in page


def random_words(random, count):
    return " ".join("".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 7)) for _ in range(count))


def scattered(count, first_minute, every):
    """Posts that are each a story of their own."""
    random = np.random.default_rng(0)
    posts = story_posts("aid", count, first_minute, every)
    return [post | {"text": random_words(random, 8)} for post in posts]


def test_the_window_is_long_enough_for_a_story_to_burst_in_it():
    five_weeks = 35 * 24 * 60
    rows = [*story_posts("dam", 35, 0, 24 * 60), *story_posts("zoo", 12, five_weeks - 50, 4)]
    found = stories_of([*rows, *scattered(25, five_weeks - 6, 0.25)])
    assert found.period.window == "hour"
    assert by_name(found).query("rising")["growth"].to_dict() == {"zoo": 12}


@pytest.mark.parametrize(
    ("first_minute", "others", "is_flagged"), [(236, 20, True), (236, 80, False), (231, 20, False)]
)
def test_a_burst_is_not_flagged_if_it_is_lost_in_its_window_or_is_over(first_minute, others, is_flagged):
    rows = [*story_posts("dam", 30), *story_posts("zoo", 6, first_minute, 0.5), *scattered(others, 240, -0.1)]
    assert by_name(stories_of(rows)).loc["zoo", ["growth", "rising"]].tolist() == [6, is_flagged]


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


@pytest.mark.parametrize(
    ("form", "added"), [("RT @u{n}: {claim} {words}", 12), ("{words} RT @u{n}: {claim}", 12), ("{claim} {words}", 8)]
)
def test_a_flood_is_one_story_though_people_add_a_sentence(form, added):
    random = np.random.default_rng(0)
    flood = [form.format(n=n, claim=CLAIMS["dam"], words=random_words(random, added)) for n in range(300)]
    found = stories_of({"text": [*flood, *(random_words(random, 10) for _ in range(30))]})
    assert found.table["size"].iloc[0] == 300
    assert found.posts["story"][:300].nunique() == 1


@pytest.mark.parametrize(("form", "count"), [("{words} {notice}", 8), ("{notice}: {words}", 10)])
def test_a_footer_or_a_header_that_every_post_has_is_no_claim(form, count):
    random = np.random.default_rng(0)
    notice = "Subscribe to the Daily Courier channel for all of the latest news and updates"
    found = stories_of({"text": [form.format(words=random_words(random, count), notice=notice) for _ in range(100)]})
    assert found.table["size"].max() < 5

import gzip
import json

import pytest

from datamodules.corpora import FakeNewsNet
from rumorsift_core.errors import InputError
from tests.support import write_rows

pytestmark = pytest.mark.quick

ARTICLES = [
    ("p1", "fake", "Moon sold", "See https://fake.example/1 now"),
    ("p2", "real", "Budget passed", "By nine votes."),
    ("p3", "real", "BUDGET  passed", "by nine votes."),
    ("p4", "real", "Claimed twice", "Same."),
    ("p5", "fake", "Claimed twice", "Same."),
    ("p6", "real", "One id", "First."),
    ("p6", "fake", "Two labels", "Second."),
    ("p7", "fake", "", ""),
]
ROWS = [dict(zip(("id", "label", "title", "text"), row, strict=True), publish_date="2018-01-01") for row in ARTICLES]
WITH_BODIES = {"p1": "Moon sold\nSee http now", "p2": "Budget passed\nBy nine votes."}


def compact(folder):
    plain = write_rows(folder / "plain", ROWS)
    (folder / "politifact.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))


def crawl(folder):
    for row in ROWS:
        article = folder / "politifact" / row["label"] / row["id"]
        article.mkdir(parents=True)
        if row["title"]:
            (article / "news content.json").write_text(json.dumps(row | {"url": "https://fake.example"}))


def titles(folder):
    for label in ("real", "fake"):
        rows = [
            {"id": r["id"], "news_url": "fake.example", "title": r["title"], "tweet_ids": "1\t" * 100_000}
            for r in ROWS
            if r["label"] == label
        ]
        write_rows(folder / f"politifact_{label}.csv", rows)


@pytest.mark.parametrize(
    ("save", "form", "texts"),
    [
        (compact, "a compact file", WITH_BODIES),
        (crawl, "the crawler's folders", WITH_BODIES),
        (titles, "the titles-only files", {"p1": "Moon sold", "p2": "Budget passed"}),
    ],
)
def test_each_form_is_named_and_only_distinct_wording_goes_on(tmp_path, save, form, texts):
    save(tmp_path)
    posts, [note] = FakeNewsNet(path=str(tmp_path)).read(False)
    assert posts["text"].to_dict() == texts
    assert posts["label"].tolist() == ["fake", "real"]
    assert set(posts["time"]) == {""}
    assert form in note
    assert "1 empty, 4 under both labels, 1 duplicates" in note


def test_the_other_site_is_the_source_less_what_the_target_has(tmp_path):
    compact(tmp_path)
    write_rows(tmp_path / "gossipcop.csv", [ROWS[0] | {"id": "g1"}, ROWS[0] | {"id": "g2", "title": "Star wed"}])
    posts, notes = FakeNewsNet(path=str(tmp_path)).read(True)
    assert posts["domain"].to_dict() == {"g2": "gossipcop", "p1": "politifact", "p2": "politifact"}
    assert "left out 1 articles" in notes[-1]


def test_a_named_folder_without_the_site_is_refused(tmp_path):
    compact(tmp_path)
    with pytest.raises(InputError, match="has no gossipcop"):
        FakeNewsNet("gossipcop", str(tmp_path)).read(False)


def test_one_sites_file_is_not_taken_for_the_others(tmp_path):
    path = write_rows(tmp_path / "articles.csv", [row | {"id": "gossipcop-" + row["id"]} for row in ROWS])
    with pytest.raises(InputError, match="holds gossipcop articles"):
        FakeNewsNet("politifact", str(path)).read(False)

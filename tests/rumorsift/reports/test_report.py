"""A comparison's figures, and the pages in a browser."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.pages import needs_chromium
from tests.reports import save
from tests.support import demo_rows, open_browser, write_rows

HOSTILE = "<script>document.title='run'</script>$\\frac$"


@pytest.fixture
def runs():
    for seed, (base, gain) in enumerate([(0.5, 0.04), (0.6, 0.05), (0.7, 0.06)]):
        save(f"r{seed}", "Random", seed, [base, base + 0.1, base + 0.2])
        save(f"e{seed}", "Entropy", seed, [base, base + 0.1 + gain, base + 0.2 + gain])
        save(f"c{seed}", "CoreSet", seed, [base, base + 0.1 - gain, base + 0.2 - gain])
        save(f"k{seed}", HOSTILE, seed, [base, base + 0.1, base + 0.2 + (seed - 1) / 10])
        save(f"a{seed}", "Random", seed, [0.9], first=100)


def summary(lightning, *options):
    lightning("report", "runs", *options)
    return pd.read_csv("report.csv").set_index("strategy")


@pytest.mark.usefixtures("runs", "no_charts")
@pytest.mark.quick
def test_the_comparison_against_worked_numbers(lightning):
    rows = summary(lightning, "--accuracy", 0.74)
    entropy = rows.loc["Entropy"]
    margin = 4.3027 * 0.01 / 3**0.5  # t for two degrees of freedom
    assert entropy[["difference", "difference_low", "difference_high"]].tolist() == pytest.approx(
        [0.05, 0.05 - margin, 0.05 + margin], abs=1e-5
    )
    assert entropy[["accuracy", "seconds", "kwh", "points_per_wh"]].tolist() == pytest.approx([0.85, 6, 0.003, 35 / 3])
    assert rows["verdict"].dropna().to_dict() == {
        "Entropy": "better than random",
        "CoreSet": "worse than random",
        HOSTILE: "no clear difference",
    }
    assert rows["labels_to_goal"].to_dict() == {
        "Entropy": 20,
        "Random": 30,
        "CoreSet": 30,
        HOSTILE: 30,
        "All labels": 100,
    }
    assert summary(lightning)["labels_to_goal"].isna().sum() == 1  # CoreSet never gets to Random's last


@pytest.mark.usefixtures("no_charts")
def test_other_data_splits_and_models_are_neither_pooled_nor_paired(lightning):
    split = {"data.split": "random"}
    save("a", "Random", 0, [0.5, 0.5], **split, **{"model.dropout": 0.1})
    save("copy", "Random", 0, [0.5, 0.5], **split, **{"model.dropout": 0.1})
    save("b", "Entropy", 0, [0.5, 0.6], **split, **{"model.dropout": 0.2})
    save("timed", "Entropy", 0, [0.5, 0.9], **split, **{"model.use_time": True})
    save("c", "Entropy", 0, [0.5, 0.7], checksum="bbbb", **split)
    save("d", "Entropy", 0, [0.5, 0.8], **{"data.split": "chronological"})
    rows = summary(lightning)
    assert rows["data"].nunique() == 4
    assert "Corpus, with time" in set(rows["data"])
    assert rows["seeds"].tolist() == [1] * 5
    assert set(rows["verdict"].dropna()) == {"no random run to compare with"}
    assert "Entropy, model.dropout=0.2" in rows.index


@pytest.mark.usefixtures("no_charts")
def test_a_seed_that_ends_early_is_named(lightning):
    save("long", "Random", 0, [0.5, 0.6, 0.99])
    save("short", "Random", 1, [0.5, 0.98])
    assert summary(lightning)[["labels", "accuracy_high"]].values.tolist() == [[20, 1]]
    assert f"20 labels, which all its seeds reach. {Path('runs/short')} ends" in Path("report.html").read_text()


def test_a_folder_without_runs_is_refused(lightning):
    assert "no run in" in lightning("report", ".", status=2).err


@needs_chromium
@pytest.mark.usefixtures("runs")
@pytest.mark.slow
def test_both_pages_work_offline_in_a_browser_and_text_stays_text(lightning, quick, tmp_path):
    lightning("report", "runs")
    posts = write_rows(tmp_path / "posts.csv", [row | {"event": HOSTILE} for row in demo_rows()[:120]])
    lightning("fit", *quick("kernel", "--data.path", posts, "--data.target", HOSTILE))
    with sync_playwright() as driver:
        page = open_browser(driver).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for path, pictures, words in (
            ("report.html", 3, "no clear difference"),
            ("run/report.html", 1, "Confusion matrix"),
        ):
            page.goto((tmp_path / path).as_uri())
            assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == pictures
            assert page.locator("script").count() == 0
            assert HOSTILE in page.inner_text("body")
            assert words in page.inner_text("body")
        assert sum(map(int, page.locator("#confusion td").all_inner_texts())) == 24
        assert page.get_by_role("link").all_inner_texts() == ["SVG"]
        page.goto((tmp_path / "report.html").as_uri())
        for kind, start in (("SVG", b"<?xml"), ("PDF", b"%PDF")):
            with page.expect_download() as download:
                page.get_by_role("link", name=kind).first.click()
            assert download.value.suggested_filename == f"accuracy-against-labels-corpus.{kind.lower()}"
            assert download.value.path().read_bytes().startswith(start)
        assert b"/FontDescriptor" not in download.value.path().read_bytes()
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}

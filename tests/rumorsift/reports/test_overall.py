"""One answer over events, what made each figure, and the tables for a paper."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rumorsift.reports.grouping import group
from rumorsift.reports.intervals import estimate
from rumorsift.reports.pooling import over_events
from rumorsift.reports.results import Result
from rumorsift_core.run.facts import Sizes
from tests.reports import save

pytestmark = pytest.mark.usefixtures("no_charts")


def event(name, split="random", size=150):
    return {"data": Sizes(f"Corpus, {name}, {split} split", size, 100, 50), "checksum": name, "data.split": split}


def overall(lightning, *options):
    lightning("report", "runs", *options)
    return pd.read_csv("report-overall.csv")


def page():
    return " ".join(Path("report.html").read_text(encoding="utf-8").split())


@pytest.mark.quick
def test_the_interval_against_worked_numbers():
    # Variances of the means: 0.01 / 3 and 0.04 / 3. Freedom: (1 + 4)² / (1² / 2 + 4² / 2) = 2.941, where t is 3.2187.
    error = (0.05 / 3) ** 0.5 / 2
    assert estimate([0, 0.1, 0.2], [0.3, 0.5, 0.7]) == pytest.approx(
        (0.3, 0.3 - 3.2187 * error, 0.3 + 3.2187 * error), abs=1e-4
    )
    # An event with more seeds weighs no more, and one seed gives no interval.
    assert estimate([0.1, 0.1, 0.1, 0.1], [0.5]) == pytest.approx((0.3, np.nan, np.nan), nan_ok=True)


@pytest.mark.quick
def test_the_overall_answer_against_worked_numbers(lightning):
    gains = {"Entropy": {"a": [0.04, 0.05, 0.06], "b": [0.14, 0.15, 0.16]}, "Random": {"a": [0] * 3, "b": [0] * 3}}
    gains["Margin"] = {"a": [0.003, 0.013, 0.023], "b": [0.003, 0.013, 0.023]}
    for strategy, name, seed in product(gains, "ab", range(3)):
        base = 0.5 + seed / 20
        gain = gains[strategy][name][seed]
        save(f"{strategy}-{name}{seed}", strategy, seed, [base, base + 0.1 + gain, base + 0.2 + gain], **event(name))
    rows = overall(lightning).set_index("strategy")
    # Three pairs, and four degrees of freedom: t is 3.9608 at 1 - 0.025 / 3, where it would be 2.7764 for one pair.
    margin = 3.9608 * (2 * 0.01**2 / 3) ** 0.5 / 2
    difference = ["difference", "difference_low", "difference_high"]
    assert rows.loc["Entropy", difference].tolist() == pytest.approx([0.1, 0.1 - margin, 0.1 + margin], abs=1e-5)
    assert rows.loc["Margin", difference].tolist() == pytest.approx([0.013, 0.013 - margin, 0.013 + margin], abs=1e-5)
    assert margin * 2.7764 / 3.9608 < 0.013  # so it is the correction that denies Margin its win
    assert rows["verdict"].dropna().to_dict() == {"Entropy": "better than random", "Margin": "no clear difference"}
    assert rows["beats"].dropna().to_dict() == {"Entropy": "Margin | Random"}
    entropy = rows.loc["Entropy"]
    assert entropy[["accuracy_at_10", "accuracy_at_20", "accuracy_at_30"]].tolist() == pytest.approx([0.55, 0.75, 0.85])
    assert entropy["area"] == pytest.approx((0.55 / 2 + 0.75 + 0.85 / 2) / 2)
    assert entropy[["labels_saved", "share_saved", "events_ahead", "comparisons"]].tolist() == pytest.approx(
        [10, 1 / 3, 2, 3]
    )
    assert pd.read_csv("report-overall-curves.csv")["difference"][:3].tolist() == pytest.approx([0, 0.1, 0.1])
    assert page().index("Better than random: Entropy.</b> This holds for these posts") < page().index("<h3>Corpus, a")


def test_a_win_that_one_event_carries_says_little_of_other_events(lightning):
    for (name, gain), seed in product({"a": 0.0, "b": 0.01, "c": 0.11}.items(), range(3)):
        for strategy, accuracy in {"Random": 0.6, "Entropy": 0.6 + gain + (seed - 1) / 1000}.items():
            save(f"{name}{strategy}{seed}", strategy, seed, [0.5, accuracy], **event(name, "chronological"))
    entropy = overall(lightning).iloc[0]
    assert entropy["verdict"] == "better than random"
    assert "every seed has the same ones" in page()
    margin = 4.3027 * (0.0037 / 3) ** 0.5  # the three events' variance, and t for two degrees of freedom
    across = entropy[["difference_across_events_low", "difference_across_events_high"]]
    assert across.tolist() == pytest.approx([0.04 - margin, 0.04 + margin], abs=1e-5)
    assert "+0.040 <small>[-0.111, +0.191]" in page()
    assert "Brackets are 95\\% intervals over events." in Path("report.tex").read_text()


def test_seeds_that_change_nothing_give_no_winner_and_no_interval(lightning):
    for (model, accuracy), seed in product({"One": 0.56, "Other": 0.58}.items(), range(5)):
        save(f"{model}{seed}", "Random", seed, [accuracy], first=100, model=model, **event("a", "chronological"))
    assert overall(lightning)["beats"].isna().all()
    assert "scores that depend on the seed" in page()
    assert "<small>[" not in page()


def simulated(dice, strategies, spreads, splits, gain=0.0):
    """Return a sweep's runs. A seed's runs share their luck, and some events are much noisier than others."""
    runs = []
    for (number, spread), split, seed in product(enumerate(spreads), splits, range(3)):
        luck = dice.normal(0.7, 0.03)
        data = Sizes(f"Corpus, {number}, {split} split", 150, 100, 50)
        for place, strategy in enumerate(strategies):
            level = luck + gain * place + dice.normal(0, spread)
            scores = [luck, *(level + dice.normal(0, spread, 2))]
            rounds = [{"labels": 10 * step, "accuracy": score} for step, score in enumerate(scores, start=1)]
            settings = {"model": "DDT", "active.strategy": strategy, "seed_everything": seed}
            runs.append(Result(Path(), data, settings, set(settings), {"target": str(number)}, {}, [], rounds))
    return runs


def names_a_winner(runs):
    for comparison in over_events(group(runs).arms):
        if any(comparison.beaten_by(arm) for arm in comparison.arms):
            return True
    return False


@pytest.mark.parametrize(
    ("strategies", "spreads", "splits"),
    [
        (["Random", "A"], [0.01, 0.01], ["random", "chronological"]),
        (["Random", "A", "B", "C"], [0.01, 0.03], ["random"]),
    ],
)
def test_with_no_true_difference_about_one_sweep_in_twenty_names_a_winner(strategies, spreads, splits):
    dice = np.random.default_rng(0)

    def share_with_a_winner(sweeps, gain):
        return np.mean([names_a_winner(simulated(dice, strategies, spreads, splits, gain)) for _ in range(sweeps)])

    assert share_with_a_winner(300, 0.0) <= 0.06
    assert share_with_a_winner(10, 0.1) >= 0.9


def test_splits_time_and_variants_of_an_event_stay_apart_and_shares_align_events(lightning):
    accuracies = {
        ("random", False): 0.8,
        ("random", True): 0.9,
        ("chronological", False): 0.6,
        ("chronological", True): 0.7,
    }
    for name, size, gain in (("a", 100, 0), ("b", 102, 0.02)):
        for (split, time), accuracy in accuracies.items():
            settings = {"active.initial": 0.1, "active.step": 0.1, "model.use_time": time} | event(name, split, size)
            save(f"{name}-{split}-{time}", "Entropy", 0, [0.5, accuracy + gain], **settings)
    for labels in ("checked", "published"):
        save(labels, "Entropy", 0, [0.5, 0.6], **event("c") | {"checksum": labels, "data.labels": labels})
    rows = overall(lightning).set_index("data")
    assert rows["accuracy_at_20%"].dropna().to_dict() == pytest.approx(
        {
            "Corpus, 2 events, random split": 0.81,
            "Corpus, 2 events, random split, with time": 0.91,
            "Corpus, 2 events, chronological split": 0.61,
            "Corpus, 2 events, chronological split, with time": 0.71,
        }
    )
    assert rows["events"].tolist() == [2, 2, 2, 2, 1, 1]


def test_tables_with_their_own_encoders_give_one_answer_and_a_missing_event_another(lightning):
    accuracies = {"a": {"Random": 0.6, "Entropy": 0.7, "Margin": 0.7}, "b": {"Random": 0.6, "Entropy": 0.7}}
    for name, seed in product("ab", range(3)):
        data = Sizes(f"{name}.csv, all, random split", 150, 100, 50)
        table = {"checksum": name, "data": data, "corpus": "Table", "model.encoder": name}
        for strategy, accuracy in accuracies[name].items():
            save(f"{name}{strategy}{seed}", strategy, seed, [0.5, accuracy + seed / 1000], **table)
    rows = overall(lightning)
    assert rows[["strategy", "events"]].values.tolist() == [
        ["Entropy", 2],
        ["Random", 2],
        ["Entropy", 1],
        ["Margin", 1],
        ["Random", 1],
    ]
    assert set(rows["comparisons"]) == {4}
    assert "They differ in model.encoder." in page()


def test_every_file_says_what_made_its_figures(lightning):
    noisy = {"model": "KernelDetector", "model.encoder": "hub/tiny", "active.oracle.error_rate": 0.1}
    for folder in ("may", "june"):
        config = {"data": {"init_args": {"path": f"/home/me/{folder}/posts.csv"}}}
        save(folder, "Entropy", 0, [0.5, 0.6], folder, data=Sizes("posts.csv", 150, 100, 50), config=config, **noisy)
    lightning("report", "runs")
    for name in ("", "-curves", "-overall", "-overall-curves"):
        made_by = pd.read_csv(f"report{name}.csv")[["strategy", "model", "encoder", "error_rate"]]
        assert made_by.drop_duplicates().values.tolist() == [["Entropy", "KernelDetector", "tiny", 0.1]]
    assert pd.read_csv("report.csv")[["data", "folders"]].values.tolist() == [
        ["posts.csv, from june/posts.csv", str(Path("runs/june"))],
        ["posts.csv, from may/posts.csv", str(Path("runs/may"))],
    ]
    assert "KernelDetector on tiny, with Entropy picks, with 10% of the labels wrong." in page()
    assert str(Path("runs/may")) in page()
    assert r"KernelDetector on tiny, with Entropy picks, with 10\% of" in Path("report.tex").read_text()


def test_a_name_holds_only_what_was_varied(lightning):
    usual = {"model.a": 1, "model.b": 1, "model.c": 1, "model.d": 1}
    save("none", "Entropy", 0, [0.5, 0.6], **usual)
    for name in usual:
        save(name, "Entropy", 0, [0.5, 0.6], **usual | {name: 2})
    assert overall(lightning)["strategy"].tolist() == ["Entropy", "model.a=2", "model.b=2", "model.c=2", "model.d=2"]
    assert "Unless a name says otherwise, DDT has model.a=1, model.b=1" in page()


def test_each_model_counts_its_labels_to_its_own_goal_and_says_so(lightning):
    for model, end in {"Strong": 0.9, "Weak": 0.6}.items():
        save(f"{model}Entropy", "Entropy", 0, [end - 0.2, end, end], model=model)
        save(f"{model}Random", "Random", 0, [end - 0.2, end - 0.1, end], model=model)
    rows = overall(lightning).set_index("strategy")[["goal", "goal_from", "labels_to_goal"]]
    assert rows.loc["Entropy, Strong"].tolist() == [0.9, "Random, Strong", 20]
    assert rows.loc["Entropy, Weak"].tolist() == [0.6, "Random, Weak", 20]
    assert "where Random, Strong ends" in page()


def test_runs_that_stop_by_themselves_show_where(lightning):
    for seed, scores in enumerate(([0.5, 0.6], [0.5, 0.6, 0.7, 0.8])):
        save(str(seed), "Entropy", seed, scores, config={"active": {"settle": 0.9}})
    shutil.copytree("runs/0", "runs/copy")
    assert overall(lightning)[["labels", "labels_at_stop", "accuracy_at_stop"]].values.tolist() == [[20, 30, 0.7]]
    assert f"{Path('runs/copy')} repeats {Path('runs/0')}" in page()


def test_a_seed_with_other_label_counts_is_named_and_stops_nothing(lightning):
    save("a", "Random", None, [0.5, 0.6])
    save("b", "Random", 1, [0.5], first=5, **{"active.initial": 10})  # its budget was below its first labels
    assert overall(lightning, "--accuracy", 0.6)[["seeds", "labels", "goal_from"]].values.tolist() == [[1, 20, "given"]]
    assert f"{Path('runs/b')} has no label count that the other seeds have" in page()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_folder_whose_name_is_not_utf_8_is_listed(lightning):
    save("a", "Random", 0, [0.5, 0.6])
    Path("runs/a").rename(os.fsdecode(b"runs/caf\xe9"))
    assert overall(lightning)["folders"].tolist() == ["runs/caf\ufffd"]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE rounds",
        "UPDATE rounds SET figures = '{'",
        "UPDATE rounds SET figures = json_remove(figures, '$.accuracy')",
        "UPDATE facts SET value = '[1]' WHERE name = 'identity'",
        """UPDATE facts SET value = json_remove(value, '$.settings.model') WHERE name = 'identity'""",
        4096,
    ],
)
def test_a_damaged_run_is_named_and_stops_nothing(lightning, damage):
    for seed in range(2):
        save(str(seed), "Random", seed, [0.5, 0.6])
    path = Path("runs/1/labels.sqlite")
    if isinstance(damage, int):
        path.write_bytes(path.read_bytes()[:damage].ljust(path.stat().st_size, b"x"))
    else:
        with closing(sqlite3.connect(path)) as ledger:
            ledger.executescript(damage)
    assert f"Left out: 1, which the page lists. {path.parent}" in lightning("report", "runs").out
    assert pd.read_csv("report.csv")["seeds"].tolist() == [1]


HOSTILE = r"[1] \input{/etc/passwd} 100% $x_1^2$ & #~ <a|b> }{ café ąþ« Київ 谣言 🔥"


@pytest.fixture
def latex(lightning, no_charts):
    accuracies = {"Random": 0.6, HOSTILE: 0.5, "*star": 0.5}
    for name, strategy, seed in product(("a", HOSTILE), accuracies, range(3)):
        scores = [0.5, accuracies[strategy] + seed / 100]
        save(f"{len(name)}-{len(strategy)}-{seed}", strategy, seed, scores, **event(name))
    lightning("report", "runs")
    return Path("report.tex").read_text(encoding="utf-8")


def test_latex_has_the_figures_and_users_text_stays_text(latex):
    assert re.search(r"^\{\*\}star & 3 & 20 & 0.510 .* & \$-\$0.100 & worse than random", latex, re.MULTILINE)
    assert r"Brackets are 95\% intervals over seeds, on these posts alone." in latex
    assert r"{[}1{]} \textbackslash{}input\{/etc/passwd\} 100\% \$x\_1\textasciicircum{}2\$ \& \#" in latex
    assert r"\input" not in latex


def test_latex_is_replaced_until_its_user_edits_it(lightning):
    save("a", "Random", 0, [0.5, 0.6])
    for _ in range(2):
        lightning("report", "runs")
    paper = Path("report.tex").read_text().replace(r"\end{document}", r"We conclude. \end{document}")
    Path("report.tex").write_text(paper)
    assert "report.tex, which you have edited" in lightning("report", "runs", status=2).err
    assert Path("report.tex").read_text() == paper


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
@pytest.mark.usefixtures("latex")
def test_latex_compiles():
    ended = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "report.tex"], capture_output=True
    )
    assert ended.returncode == 0, ended.stdout
    assert b"Overfull" not in ended.stdout

"""Budgets in words, seconds and money."""

from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest
import yaml

from rumorsift import ActiveLearning, Demo, KernelDetector, SimulatedOracle
from rumorsift.oracles.budget import Budget
from rumorsift.reports.results import Result
from rumorsift_core.costs import Rates, count_words
from tests.rumorsift.test_lightning import loop
from tests.support import SIGKILL, asked, demo_rows, run_child, table, table_rows, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")
WORDS = {row["id"]: count_words([row["text"]]) for row in demo_rows()}
RATES = Rates(seconds_per_post=2, seconds_per_word=0.25, money_per_hour=36)


@pytest.fixture
def fit(quick):
    return lambda *options, **folder: ["fit", *quick("kernel", "--data", "Demo", *options, **folder)]


def study(run_dir, **settings):
    active = ActiveLearning(**{"initial": 12, "step": 6} | settings, run_dir=run_dir)
    return loop(KernelDetector(None, use_source=False), Demo(), active)


def words_so_far(run):
    return asked(run)["id"].map(WORDS).cumsum().tolist()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "amount", "unit"),
    [
        ("5000 words", 5000, "words"),
        (" 1,250,000 Words", 1_250_000, "words"),
        ("5 000 words", 5000, "words"),
        ("600s", 600, "seconds"),
        ("10 minutes", 600, "seconds"),
        ("1.5 hours", 5400, "seconds"),
        ("20 money", 20, "money"),
        ("$12.50", Fraction(25, 2), "money"),
        ("200 posts", 200, "labels"),
    ],
)
def test_a_budget_can_be_spelt_in_many_ways(text, amount, unit):
    budget = Budget.read(text, RATES)
    assert (budget.amount, budget.unit) == (amount, unit)


@pytest.mark.quick
def test_a_budget_is_counted_exactly_and_in_order():
    assert Budget.read("0.3 money", Rates(money_per_post=0.1)).affords(["a"] * 5) == 3
    budget = Budget.read("6 words", Rates())
    texts = ["a b", "c d e f", "g"]
    assert budget.affords(texts, paid=["h"]) == 1
    assert budget.most_posts(texts) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["5000 wrods"], "or an amount such as '5000 words'"),
        (["1,5 hours"], "or an amount such as"),
        (["-5 words"], "or an amount such as"),
        (["0 words"], "must be above 0"),
        (["20 words"], "active.budget (20 words) includes the first labels"),
        (["1 word", "--active.initial", 0], "does not pay for a single post"),
        (["10 minutes", "--active.rates.money_per_post", 1], "give active.rates.seconds_per_post or seconds_per_word"),
        (["20 money", "--active.rates.seconds_per_post", 1], "give active.rates.money_per_post, money_per_word or"),
        (["20 money", "--active.rates.money_per_hour", 10], "money_per_hour needs the time too"),
        ([24, "--active.rates.money_per_post", -1], "active.rates.money_per_post must be a number from 0 up"),
    ],
)
def test_a_bad_budget_or_rate_gets_one_line(lightning, fit, options, message):
    [line] = lightning(*fit(f"--active.budget={options[0]}", *options[1:]), status=2).err.splitlines()
    assert message in line
    assert not Path("run").exists()


def test_a_budget_cuts_the_last_batch_and_changes_no_pick():
    study("labels", budget=30)
    words = words_so_far("labels")
    for count in (12, 18, 21):
        # One word short of the next post.
        active = study(f"words-{count}", budget=f"{words[count] - 1} words")
        assert asked(f"words-{count}")["id"].equals(asked("labels")["id"][:count])
        assert active.rounds["labels"].tolist() == [*range(12, count, 6), count]
        assert active.rounds["words"].tolist() == [words[labels - 1] for labels in active.rounds["labels"]]
        assert active.rounds[["labelling_seconds", "money"]].isna().all(axis=None)
        assert "the budget is spent" in active.conclusion()[-1]
        assert Result.read(Path(f"words-{count}")).rounds[-1]["words"] == words[count - 1]


class Declining(SimulatedOracle):
    def answer(self, ids):
        return dict.fromkeys(ids) | super().answer(ids[::2])


def test_declined_questions_cost_too():
    last = study("run", oracle=Declining(), budget="1.50 money", rates=RATES).rounds.iloc[-1]
    questions = asked("run")
    assert last["labels"] == questions["label"].count() < len(questions)
    assert last["words"] == words_so_far("run")[-1]
    assert last["labelling_seconds"] == 2 * len(questions) + last["words"] / 4
    assert last["money"] == pytest.approx(last["labelling_seconds"] / 100)
    assert 1.5 - (2 + max(WORDS.values()) / 4) / 100 < last["money"] <= 1.5


def test_a_killed_run_resumes_alike_and_a_larger_budget_continues(lightning, fit):
    Path("cost.yaml").write_text(yaml.safe_dump({"active": {"budget": "2 min", "rates": {"seconds_per_word": 0.35}}}))
    lightning(*fit("--config", "cost.yaml", run_dir="whole"))
    last_round = len(table("whole"))
    assert run_child(fit("--config", "cost.yaml"), "rumorsift_core.run.rounds.StoredRounds.add", last_round) == -SIGKILL
    assert "has not finished" in lightning("report", "run", status=2).err
    assert "the budget is spent" in lightning(*fit("--config", "cost.yaml")).out
    assert table("run").drop(columns="seconds").equals(table("whole").drop(columns="seconds"))
    assert "Nothing ran" in lightning("fit", "--config", "run/config.yaml", "--run_dir", "run").out

    lightning(*fit("--config", "cost.yaml", "--active.budget", "3 min"))
    spent = table("run")["labelling_seconds"]
    assert spent[last_round - 1] <= 120 < spent.iloc[-1] <= 180
    assert "already past this budget" in lightning(*fit("--config", "cost.yaml")).out


def test_other_rates_price_every_round_of_the_same_run_again(lightning, fit):
    lightning(*fit("--active.budget", 18, run_dir=None))
    for rate, budget, money in ((1, 18, [12, 18]), (0.5, "12 money", [6, 9, 12])):
        lightning(*fit("--active.rates.money_per_post", rate, "--active.budget", budget, run_dir=None))
        [run] = Path("runs").iterdir()
        assert table(run)["money"].tolist() == money
    assert "It costs 12.00, in the currency" in (run / "report.html").read_text()


def test_a_persons_batch_is_cut_to_the_budget_and_labels_that_came_with_the_posts_are_free(lightning, quick):
    rows = table_rows(60)
    posts = write_rows(Path("posts.csv"), rows[:20] + [row | {"label": ""} for row in rows[20:]])
    command = ["fit", *quick("table", "--data.path", posts, "--active.initial", 0, "--active.budget", "70 words")]
    lightning(*command)
    [path] = Path("run/batches").glob("*.csv")
    batch = pd.read_csv(path, dtype=str)
    assert 0 < len(batch) < 6
    batch.assign(label="fake").to_csv(path, index=False)
    assert "the budget is spent" in lightning(*command).out
    assert table("run")["words"].tolist() == [0, count_words(batch["text"])]
    assert count_words(batch["text"]) <= 70


def test_a_run_of_an_earlier_release_goes_on_under_a_cost(lightning):
    [run] = unpack_released("format-11-kernel")
    before = table(run)
    budget = ["--active.budget", f"{before['labels'].iloc[-1] + 2} money", "--active.rates.money_per_post", 1]
    lightning("fit", "--config", run / "config.yaml", "--data.path", "posts.csv", "--run_dir", run, *budget)
    after = table(run)
    assert after["accuracy"][: len(before)].equals(before["accuracy"])
    assert after["money"][: len(before)].isna().all()
    assert after["money"].iloc[-1] == after["labels"].iloc[-1] == before["labels"].iloc[-1] + 2

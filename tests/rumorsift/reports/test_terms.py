"""A report in any metric, against any baseline, at equal cost, and after a choice on validation posts."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rumorsift.reports.multiple import Report
from rumorsift.reports.terms import Terms
from rumorsift.reports.wandb_report import report_values
from rumorsift_core.run.facts import Sizes
from tests.reports import inspect_page, save

pytestmark = pytest.mark.usefixtures("no_charts")
DIFFERENCE = ["difference", "difference_low", "difference_high"]
T_FOR_THREE_SEEDS = 4.3027


def overall(lightning, *options):
    lightning("report", "runs", *options)
    return pd.read_csv("report-overall.csv").set_index("strategy")


def text_of(path):
    return " ".join(Path(path).read_text(encoding="utf-8").replace("\\", "").split())


def refusal(lightning, *options):
    [line] = lightning("report", "runs", *options, status=2).err.splitlines()
    return line


@pytest.fixture
def disagreeing():
    """Margin is the worse in accuracy, and the better in macro F1."""
    for seed, gain in enumerate([0.09, 0.1, 0.11]):
        base = 0.4 + seed / 100
        save(f"e{seed}", "Entropy", seed, [0.7, 0.8, 0.9], others={"macro_f1": [base, base + 0.1, base + 0.2]})
        macro_f1 = [base, base + 0.1 + gain, base + 0.2 + gain]
        save(f"m{seed}", "Margin", seed, [0.7, 0.8 - gain, 0.9 - gain], others={"macro_f1": macro_f1})


@pytest.mark.quick
@pytest.mark.usefixtures("disagreeing")
def test_another_metric_and_baseline_against_worked_numbers(lightning):
    assert overall(lightning, "--baseline", "Entropy").loc["Margin", "verdict"] == "worse than Entropy"
    margin = overall(lightning, "--metric", "macro_f1", "--baseline", "Entropy").loc["Margin"]
    width = T_FOR_THREE_SEEDS * 0.01 / 3**0.5
    assert margin[DIFFERENCE].tolist() == pytest.approx([0.1, 0.1 - width, 0.1 + width], abs=1e-5)
    assert margin[["verdict", "beats", "goal_from"]].tolist() == ["better than Entropy", "Entropy", "Entropy"]
    figures = ["macro_f1_at_20", "area", "goal", "labels_to_goal", "labels_saved", "accuracy", "macro_f1_high"]
    expected = [0.61, (0.41 / 2 + 0.61 + 0.71 / 2) / 2, 0.61, 20, 10, 0.8, 0.71 + 2 * width]
    assert margin[figures].tolist() == pytest.approx(expected, abs=1e-5)
    for name in ("report.html", "report.tex"):
        assert "Margin leads in macro F1 over the whole curve." in text_of(name)
        assert "Its mean lead of 0.100 over the next, Entropy, is clear." in text_of(name)
        assert "Macro F1, and the difference from Entropy picks" in text_of(name)
        assert "random" not in text_of(name).replace("random split", "")
    assert 'alt="Macro F1 against labels: Corpus"' in text_of("report.html")


@pytest.mark.quick
@pytest.mark.usefixtures("disagreeing")
def test_macro_f1_has_its_interval_by_default_and_a_goal_is_in_the_metric(lightning):
    assert overall(lightning).loc["Margin", "macro_f1_low"] == pytest.approx(0.66032, abs=1e-5)
    assert "0.710 <small>[0.660, 0.760]" in text_of("report.html")
    assert "[0.660, 0.760]" in text_of("report.tex")
    assert overall(lightning, "--metric", "macro_f1", "--goal", 0.6)["labels_to_goal"].tolist() == [30, 20]


@pytest.mark.quick
@pytest.mark.usefixtures("disagreeing")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--baseline", "Random"], "They have: Entropy; Margin"),
        (["--metric", "auc"], "give one of accuracy, macro_f1"),
        (["--cost", "joules"], "give one of labels, words, seconds, money"),
        (["--metric", "f1", "--accuracy", 0.9], "give --goal"),
        (["--goal", 90], "is a share"),
        (["--cost", "words"], "has no count of its words"),
        (["--cost", "money"], "needs active.rates"),
        (["--choose", "model.rigde"], "no run has it. The settings that are varied: active.strategy"),
        (["--choose", "seed_everything"], "decides the posts"),
        (["--choose", "active.strategy"], "no validation accuracy"),
    ],
)
def test_terms_that_cannot_be_met_get_one_line(lightning, options, message):
    assert message in refusal(lightning, *options)
    assert not Path("report.html").exists()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("first", "span"), [(10, " over the whole curve"), (100, "")], ids=["curves", "one fit on all labels"]
)
def test_one_arm_as_the_baseline_compares_models(lightning, first, span):
    for (model, gain), seed in product({"Old": 0, "New": 0.1, "Near": 0.095}.items(), range(3)):
        luck = {"Old": 0, "New": seed / 1000, "Near": -seed / 100}[model]
        scores = [0.6 + gain + luck, 0.7 + gain + luck]
        save(f"{model}{seed}", "Entropy", seed, scores[: 1 + (first == 10)], first=first, model=model)
    rows = overall(lightning, "--baseline", "Old")
    assert rows["difference"].dropna().to_dict() == pytest.approx({"New": 0.101, "Near": 0.085})
    assert rows.loc["New", "verdict"] == "better than Old"
    assert set(rows["goal_from"]) == {"Old"}
    assert f"New leads in accuracy{span}." in text_of("report.html")
    assert "Its mean lead of 0.016 over the next, Near, is not clear." in text_of("report.html")


@pytest.mark.quick
def test_a_tie_has_no_leader_and_a_fit_on_all_labels_does_not_compete(lightning):
    for strategy in ("Entropy", "Margin"):
        save(strategy, strategy, 0, [0.5, 0.6], first=90)
    save("all", "Random", 0, [0.9], first=100)
    assert "Entropy is level with Margin" in lightning("report", "runs").out


@pytest.mark.quick
def test_a_leader_is_not_said_to_lead_an_arm_that_it_never_met(lightning):
    save("entropy", "Entropy", 0, [0.5, 0.6002])
    save("random", "Random", 0, [0.5, 0.6])
    save("margin", "Margin", 1, [0.9, 0.9])
    out = " ".join(lightning("report", "runs").out.split())
    assert (
        "Entropy leads in accuracy over the whole curve. Its mean lead of less than 0.001 over the next, Random," in out
    )
    assert "That leaves out what has no run with the same seed and cost as Entropy: Margin." in out


@pytest.mark.quick
def test_a_seed_without_the_metric_is_no_evidence(lightning):
    for strategy, seed in product(("Entropy", "Random"), range(3)):
        scores = [0.5, 0.6 + (strategy == "Entropy") * (0.1 + seed / 1000)]
        if (strategy, seed) == ("Entropy", 2):
            scores = [None, None]
        save(f"{strategy}{seed}", strategy, seed, [0.5, 0.6], others={"average_precision": scores})
    entropy = overall(lightning, "--metric", "average_precision").loc["Entropy"]
    assert entropy[["pairs", "verdict"]].tolist() == [2, "too few seeds to tell"]
    assert "has no average precision on its test posts" in text_of("report.html")


def save_costed(strategy, seed, scores, words, name="a", **active):
    others = {"words": words, "asked": [10 * number for number in range(1, len(words) + 1)]}
    data = Sizes(f"Corpus, {name}", 150, 100, 50)
    save(f"{name}{strategy}{seed}", strategy, seed, scores, name, data=data, config={"active": active}, others=others)


@pytest.fixture
def short_and_long():
    """Both have the same scores by labels, but Short's posts have half the words. The budget is 300 words."""
    for seed in range(3):
        scores = [0.5, 0.6, 0.7, 0.8, 0.9 + seed / 100]
        save_costed("Short", seed, scores, [100, 150, 200, 250, 300], budget="300 words")
        save_costed("Random", seed, scores[:2], [100, 200], budget="300 words")


@pytest.mark.quick
@pytest.mark.usefixtures("short_and_long")
def test_equal_words_against_worked_numbers(lightning):
    short = overall(lightning).loc["Short"]
    # At 110, 120, ... 300 words, Short is ahead by 0 four times, by 0.1 ten times, by 0.2 five times, and then by 0.31.
    assert short["difference"] == pytest.approx((10 * 0.1 + 5 * 0.2 + 0.31) / 20)
    assert short[["cost_unit", "verdict"]].tolist() == ["words", "better than random"]
    figures = ["cost", "labels", "accuracy_at_140", "accuracy_at_150", "cost_to_goal", "cost_saved", "share_saved"]
    assert short[figures].tolist() == pytest.approx([300, 50, 0.5, 0.6, 150, 50, 0.25])
    assert short["seconds"] == 2 * 5  # each round counts once, however many points it gives
    assert "Words saved against random" in text_of("report.tex")

    by_labels = overall(lightning, "--cost", "labels").loc["Short"]
    assert by_labels[["difference", "labels"]].tolist() == [0, 50]


@pytest.mark.usefixtures("short_and_long")
def test_wandb_gets_the_curves_in_the_reports_metric_and_cost():
    values = report_values(Report.read(sorted(Path("runs").iterdir()), terms=Terms("f1")).frames)
    chart = values["overall_curves/1"]
    assert chart.spec.string_fields == {"title": "Mean F1: Corpus, a", "xname": "words"}
    assert max(row[0] for row in chart.table.data) == 300


@pytest.mark.parametrize("trial", range(4))
def test_a_score_at_a_cost_is_never_of_a_later_round(lightning, trial):
    dice = np.random.default_rng(trial)
    for name, strategy, seed in product("ab", ("Entropy", "Random"), range(2)):
        words = np.cumsum(dice.integers(50, 100, dice.integers(3, 7)))
        save_costed(strategy, seed, (words / 1000).tolist(), words.tolist(), name)  # so a score tells its round's cost
    lightning("report", "runs", "--cost", "words")
    for name in ("report-curves.csv", "report-overall-curves.csv"):
        curves = pd.read_csv(name)
        lag = curves["cost"] - 1000 * curves["accuracy"]
        assert lag.between(-1e-3, 100).all()
        assert curves.groupby(["data", "cost"])["strategy"].nunique().eq(2).all()


@pytest.mark.quick
def test_one_price_for_every_label_gives_the_rounds_and_a_run_without_rates_is_named(lightning):
    save_costed("Entropy", 0, [0.5, 0.7, 0.8], [100, 150, 200], rates={"money_per_post": 0.015})
    save_costed("Random", 0, [0.5, 0.6, 0.7], [100, 200, 300], rates={"money_per_post": 0.015})
    save_costed("Margin", 0, [0.5, 0.6, 0.7], [100, 200, 300])
    entropy = overall(lightning, "--cost", "money").loc["Entropy"]
    assert entropy.filter(like="accuracy_at_0").to_dict() == {
        "accuracy_at_0.15": 0.5,
        "accuracy_at_0.3": 0.7,
        "accuracy_at_0.45": 0.8,
    }
    assert entropy["difference"] == pytest.approx(0.1)
    assert "aMargin0 has no count of its money, which needs active.rates." in text_of("report.html")


@pytest.mark.quick
def test_a_run_whose_labels_are_free_has_no_place_along_a_cost(lightning):
    for name in "ab":
        save_costed("Margin", 0, [0.5, 0.6], [100, 200], name, rates={"money_per_post": 0})
    assert "has no cost in money, because its active.rates come to 0" in refusal(lightning, "--cost", "money")
    save_costed("Random", 0, [0.5, 0.6], [100, 200], rates={"money_per_post": 1})
    assert overall(lightning, "--cost", "money")["cost"].to_dict() == {"Random": 20}


@pytest.mark.quick
def test_no_share_is_saved_of_a_goal_that_the_baseline_reaches_for_nothing(lightning):
    for strategy, first_score in {"Random": 0.6, "Entropy": 0.6, "Margin": 0.4}.items():
        save_costed(strategy, 0, [first_score, 0.7], [0, 100])
    rows = overall(lightning, "--cost", "words", "--goal", 0.6)
    assert rows["cost_saved"].dropna().to_dict() == {"Entropy": 0, "Margin": -100}
    assert rows["share_saved"].isna().all()


@pytest.mark.quick
def test_a_large_sum_of_money_is_written_in_full(lightning):
    save_costed("Random", 0, [0.5, 0.6], [100, 200], rates={"money_per_post": 12345.6})
    assert overall(lightning, "--cost", "money").loc["Random", "accuracy_at_246912"] == 0.6
    assert "246,912" in text_of("report.tex")


@pytest.mark.quick
def test_a_budget_that_paid_for_no_second_round_gives_a_flat_curve(lightning):
    save_costed("Random", 0, [0.5], [100], "a", budget="200 words")
    save_costed("Short", 0, [0.5, 0.7], [100, 105], "a", budget="200 words")
    save_costed("Random", 0, [0.5, 0.6], [100, 105], "b", budget="200 words")
    save_costed("Short", 0, [0.5, 0.7], [100, 105], "b", budget="200 words")
    rows = overall(lightning)
    assert rows["cost"].tolist() == [200, 200]
    assert rows.loc["Short", "difference"] == pytest.approx((0.2 + 0.1) / 2)


@pytest.mark.quick
@pytest.mark.parametrize("budget", [10, "100 words"])
def test_an_event_with_only_its_first_labels_cuts_the_mean_curve_there(lightning, budget):
    save_costed("Random", 0, [0.5], [100], "a", budget=budget)
    save_costed("Random", 0, [0.7, 0.9], [120, 200], "b")
    random = overall(lightning, "--cost", "words").loc["Random"]
    assert random[["cost", "accuracy"]].tolist() == pytest.approx([110, 0.6])
    assert "has only the 1 round that all its events have" in text_of("report.html")


@pytest.mark.quick
def test_runs_with_no_cost_in_common_are_refused(lightning):
    save_costed("Entropy", 0, [0.5, 0.6], [100, 150])
    save_costed("Random", 0, [0.5, 0.6], [200, 300])
    assert "ends at 150 words" in refusal(lightning, "--cost", "words")


def test_the_main_table_fits_the_page_with_a_long_baseline_and_a_cost(lightning, browser):
    for (strategy, gain), seed in product({"UncertaintyHerding": 0, "parts.DoubtPerWord": 0.1}.items(), range(3)):
        scores = [0.5, 0.6 + seed / 100 + gain * (1 + seed / 100)]
        save_costed(strategy, seed, scores, [100 + seed, 200], rates={"seconds_per_word": 7})
    overall(lightning, "--baseline", "UncertaintyHerding", "--metric", "average_precision", "--cost", "seconds")
    assert "the difference from UncertaintyHerding picks" in text_of("report.tex")
    assert "& better than baseline" in text_of("report.tex")
    faults, _ = inspect_page(browser, "report.html")
    assert faults == []


def save_candidate(seed, ridge, validation, test, strategy="Entropy", **settings):
    others = {"val_accuracy": validation, "val_macro_f1": [1 - score for score in validation]}
    name = f"{strategy}-{seed}-{ridge}-{len(list(Path('runs').glob('*')))}"
    save(name, strategy, seed, [test, test], others=others, **{"model.ridge": ridge}, **settings)


@pytest.fixture
def candidates():
    """In accuracy, seeds 0 and 2 choose a ridge of 2 and seed 1 one of 10. Every rejected run has the better test."""
    save_candidate(0, 2, [0.8, 0.7], 0.6)
    save_candidate(0, 10, [0.5, 0.9], 0.987)  # ahead at the end, but not over the curve
    save_candidate(1, 2, [0.1, 0.1], 0.987)
    save_candidate(1, 10, [0.9, 0.9], 0.7)
    save_candidate(2, 10, [0.6, 0.7], 0.987)
    save_candidate(2, 2, [0.7, 0.6], 0.5)  # a tie


@pytest.mark.quick
@pytest.mark.usefixtures("candidates")
def test_each_seed_chooses_on_its_validation_curve_and_no_rejected_score_is_shown(lightning):
    [row] = overall(lightning, "--choose", "model.ridge").to_dict("records")
    assert [row["seeds"], row["accuracy"], row["val_accuracy"]] == pytest.approx([3, 0.6, 2.2 / 3], abs=1e-6)
    assert row["choices"] == "model.ridge=2 in 2 of 3 | model.ridge=10 in 1 of 3"
    assert "model.ridge=2 in 2 of 3; model.ridge=10 in 1 of 3" in text_of("report.tex")
    assert [path.name for path in Path().glob("report*") if "0.987" in text_of(path)] == []

    [row] = overall(lightning, "--choose", "[model.init_args.ridge]", "--metric", "macro_f1").to_dict("records")
    assert row["macro_f1"] == pytest.approx((0.987 + 0.987 + 0.5) / 3)
    assert overall(lightning)["val_accuracy"].to_dict() == pytest.approx(
        {"model.ridge=2": 1.4 / 3, "model.ridge=10": 2.5 / 3}, abs=1e-6
    )


@pytest.mark.quick
@pytest.mark.usefixtures("candidates")
def test_each_strategy_chooses_for_itself_and_a_missing_candidate_is_named(lightning):
    for seed in range(3):
        save_candidate(seed, 10, [0.6, 0.6], 0.4, "Random")
    for seed in range(2):
        save_candidate(seed, 2, [0.5, 0.5], 0.987, "Random")
    rows = overall(lightning, "--choose", "model.ridge")
    assert rows.loc["Random", "choices"] == "model.ridge=10 in 3 of 3"
    assert rows.loc["Entropy", "difference"] == pytest.approx(0.2)
    assert "Left out: 1" in text_of("report.html")
    assert "seed 2 and Random picks was made without model.ridge=2" in text_of("report.html")


@pytest.mark.quick
def test_candidates_that_never_meet_are_refused_and_do_not_each_win(lightning):
    save_candidate(0, 1, [0.9, 0.9], 0.6, **{"trainer.max_epochs": 1})
    save_candidate(0, 2, [0.5, 0.5], 0.987, **{"trainer.max_epochs": 10})
    assert "They also differ in trainer.max_epochs:" in refusal(lightning, "--choose", "model.ridge")
    assert overall(lightning, "--choose", "model.ridge,trainer.max_epochs")["accuracy"].tolist() == [0.6]


@pytest.mark.quick
def test_what_follows_from_a_candidate_does_not_keep_it_from_its_rivals(lightning):
    for seed, (encoder, score) in product(range(2), {"small": 0.4, "large": 0.6}.items()):
        validation = abs(seed - score)
        settings = {"model.encoder": encoder, "model.revision": f"of-{encoder}"}
        save_candidate(seed, 1, [validation, validation], score, **settings)
    [row] = overall(lightning, "--choose", "model.encoder").to_dict("records")
    assert row["choices"] == "model.encoder=large in 1 of 2 | model.encoder=small in 1 of 2"
    assert row["encoder"] == "large | small"


@pytest.mark.quick
def test_a_strategy_can_be_chosen_and_then_compared_with_the_baseline(lightning):
    save_candidate(0, 1, [0.9, 0.9], 0.5, "Random")
    save_candidate(0, 1, [0.6, 0.6], 0.987, "Entropy")
    for shortlist, validation, test in ((2, 0.7, 0.6), (4, 0.6, 0.987)):
        save_candidate(0, 1, [validation] * 2, test, "DualAspect", **{"active.strategy.shortlist": shortlist})
    rows = overall(lightning, "--choose", "active.strategy", "--baseline", "Random")
    assert rows["accuracy"].to_dict() == {"Random": 0.5, "chosen": 0.6}
    assert rows.loc["chosen", "choices"] == "active.strategy=DualAspect, shortlist=2 in 1 of 1"
    assert rows.loc["chosen", "difference"] == pytest.approx(0.1)
    rows = overall(lightning, "--choose", "active.strategy.shortlist")
    assert rows["accuracy"].to_dict() == {"DualAspect": 0.6, "Entropy": 0.987, "Random": 0.5}


@pytest.mark.quick
def test_the_default_baseline_and_a_fit_on_all_labels_stay_out_of_a_choice_of_strategy(lightning):
    save_candidate(0, 1, [0.9, 0.9], 0.5, "Random")
    save_candidate(0, 1, [0.7, 0.7], 0.6, "Entropy")
    save_candidate(0, 1, [0.6, 0.6], 0.987, "Margin")
    save("all", "Entropy", 0, [0.8], first=100, others={"val_accuracy": [0.8]})
    rows = overall(lightning, "--choose", "active.strategy")
    assert rows["accuracy"].to_dict() == {"Random": 0.5, "chosen": 0.6, "All labels": 0.8}
    assert "Left out" not in text_of("report.html")


def keep_options(**by_sweep):
    for name, options in by_sweep.items():
        Path("runs", name).mkdir()
        Path("runs", name, "report-options.json").write_text(json.dumps(options))


@pytest.mark.quick
@pytest.mark.usefixtures("disagreeing")
def test_a_sweeps_goal_is_never_taken_in_the_metric_of_another(lightning):
    keep_options(one={"metric": "f1"}, two={"goal": 0.75})
    assert "give --metric" in refusal(lightning)
    assert "given" not in set(overall(lightning, "--metric", "f1")["goal_from"])
    assert set(overall(lightning, "--metric", "accuracy")["goal"]) == {0.75}


@pytest.mark.quick
@pytest.mark.usefixtures("disagreeing")
def test_sweeps_that_kept_other_terms_must_be_reconciled(lightning):
    keep_options(one={"metric": "f1", "goal": 0.75}, two={"metric": "recall", "goal": 0.75})
    assert "give --metric" in refusal(lightning)
    assert "given" not in set(overall(lightning, "--metric", "precision")["goal_from"])
    Path("runs/two/report-options.json").write_text("[1]")
    assert "is not a sweep's record" in refusal(lightning)

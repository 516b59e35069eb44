"""The DDT paper's tables, claims and figures, from a folder of finished runs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markdown_tables import format_table
from studies import UNTUNED_EVENTS, with_interval, with_margin

from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from rumorsift.reports.arms import Arm
from rumorsift.reports.charts import Chart
from rumorsift.reports.comparison import Comparison
from rumorsift.reports.comparison_charts import learning_curves, styles_of
from rumorsift.reports.events import Event
from rumorsift.reports.grouping import group
from rumorsift.reports.intervals import estimate
from rumorsift.reports.page import write_page
from rumorsift.reports.results import Result, read_each
from rumorsift.reports.tsne import pictures
from rumorsift_core.errors import require
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.storage import LEDGER

EVENTS = {
    "charliehebdo": "Charlie Hebdo",
    "ferguson": "Ferguson",
    "germanwings-crash": "Germanwings",
    "ottawashooting": "Ottawa",
    "sydneysiege": "Sydney",
}
Recipe = dict[str, Any]
"""The settings that pick out an arm's runs."""

DDT: Recipe = {
    "model": "DDT",
    "active.strategy": "DualAspect",
    "active.strategy.shortlist": 6,
    "model.fusion": "gate",
    "model.sampler_reads": "fused",
    "model.use_source": True,
    "model.kernel_share": 0.6,
    "model.detach_sampler": True,
    "model.detector_weight": 1.0,
    "model.domain_weight": 1.0,
    "model.sampler_weight": 1.0,
    "model.finetune_sampler_weight": 1.0,
}
ATTACHED = DDT | {"model.detach_sampler": False}
LITERAL = ATTACHED | {"model.fusion": "product", "model.kernel_share": 0.0, "active.strategy.shortlist": 2}
KERNEL: Recipe = {"model": "KernelDetector"}


def picking(arm: Recipe, strategy: str) -> Recipe:
    """Return the arm with another strategy."""
    model_settings = {name: value for name, value in arm.items() if not name.startswith("active")}
    return model_settings | {"active.strategy": strategy}


def with_n(arm: Recipe, n: int) -> Recipe:
    """Return the arm with another shortlist factor."""
    return arm | {"active.strategy.shortlist": n}


# The paper's accuracies (Hu et al., 2025), in thousandths, from 15% to 50% labelled and in the order of EVENTS.
TABLE_2 = {
    "TQS": (picking(DDT, "TQS"), "785 839 825 850 841 826 869 854, 799 813 817 826 839 817 817 828, "
        "738 825 831 800 800 800 825 850, 778 804 753 810 793 807 815 827, 758 790 777 792 790 804 800 790"),
    "Entropy": (picking(DDT, "Entropy"), "830 848 835 845 851 846 840 828, 792 790 824 864 874 865 871 882, "
        "781 806 850 831 806 825 831 850, 824 835 835 872 878 895 884 887, 789 833 835 858 844 848 867 854"),
    "Random": (picking(DDT, "Random"), "826 833 846 836 835 823 835 846, 792 790 814 857 881 875 880 874, "
        "800 816 788 831 788 825 844 819, 818 792 830 858 861 852 869 889, 817 838 846 842 846 848 858 844"),
    "Core-set": (picking(DDT, "CoreSet"), "833 828 849 831 838 839 831 829, 790 844 826 866 883 880 875 880, "
        "806 844 831 869 831 831 836 819, 807 835 849 852 855 875 878 875, 838 831 858 858 848 842 854 863"),
    "DAAL": (with_n(DDT, 1), "844 850 861 858 858 861 858 866, 790 847 826 877 897 884 895 907, "
        "831 875 863 875 869 856 863 863, 838 886 861 895 903 895 895 903, 850 850 854 856 856 867 877 871"),
    "DDT": (DDT, "860 878 883 893 873 880 878 893, 886 871 884 888 906 902 888 902, "
        "823 870 875 877 900 913 925 900, 841 886 898 909 909 915 921 926, 821 857 858 863 861 869 882 880"),
    "Kernel detector": (KERNEL, ""),
}  # fmt: skip
TABLE_2_COLUMNS = 8
# Its accuracies and then its F1 at 20%, with the round of ours that has as many labels.
TABLE_3 = {
    "EANN": ({"model": "EANN"}, 0, "843 848 813 835 771, 777 767 812 835 762"),
    "EDDFN": ({"model": "EDDFN"}, 0, "846 851 819 864 805, 761 772 818 863 802"),
    "MDFEND": ({"model": "MDFEND"}, 0, "845 842 830 864 729, 768 742 828 863 729"),
    "FinDCL": ({"model": "FinDCL"}, 0, "848 853 832 866 805, 779 775 829 862 800"),
    "DAAL": (with_n(DDT, 1), 2, "850 847 875 886 850, 781 754 875 865 818"),
    "DDT": (DDT, 2, "878 871 870 886 857, 782 667 833 879 820"),
    "Kernel detector": (KERNEL, 2, ""),
}
ABLATIONS: dict[str, Recipe] = {
    "no text in the sampler": {"model.sampler_reads": "affect"},
    "no affect in the sampler": {"model.sampler_reads": "text"},
    "no discriminator": {"model.domain_weight": 0.0},
    "no discriminator and no source": {"model.use_source": False},
    "no closed-form share": {"model.kernel_share": 0.0},
}
ABLATION_CLAIMS = {
    "Text helps the sampler": "no text in the sampler",
    "Affect helps the sampler": "no affect in the sampler",
    "Adversarial training helps": "no discriminator",
    "Adversarial training and the source help": "no discriminator and no source",
}
VERDICTS: dict[int | None, str] = {1: "**held**", -1: "**failed**"}
WEIGHTS = {f"{name}_weight 2": {f"model.{name}_weight": 2.0} for name in ("detector", "domain", "sampler")}
LAMBDAS = {f"lambda_t {value:g}": {"model.finetune_sampler_weight": value} for value in (0.5, 2.0)}


class Claim(NamedTuple):
    """A statement that one arm is more accurate than another."""

    statement: str
    config: str
    better: Recipe
    worse: Recipe


class Study:
    """The finished runs in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        run_folders = [path.parent for path in sorted(folder.glob(f"*/{LEDGER}"))]
        self.runs, _ = read_each(run_folders, Result.read)

    @property
    def events(self) -> list[str]:
        kernel = self.arm(KERNEL)
        return [target_of(kernel, event) for event in kernel.runs]

    @property
    def groups(self) -> dict[str, list[str]]:
        """The events to take means over: all, and those that had no part in choosing the settings."""
        groups = {"Mean": self.events}
        untuned = [event for event in self.events if event in UNTUNED_EVENTS]
        if untuned:
            groups["Not tuned on"] = untuned
        return groups

    def of(self, recipe: Recipe) -> list[Result]:
        """Return the runs that have these settings."""
        return [run for run in self.runs if follows(run, recipe)]

    def arm(self, recipe: Recipe) -> Arm:
        """Return those runs as the report's one arm."""
        runs = self.of(recipe)
        require(runs, f"{self.folder} has no finished run with {recipe}")
        arm, *other_arms = group(runs).arms
        targets = {target_of(arm, event) for event in arm.runs}
        is_one = not other_arms and len(targets) == len(arm.runs)
        require(is_one, f"{self.folder} mixes studies with other settings: give each its own --run_dir")
        return arm

    def comparison(self, recipes: dict[str, Recipe]) -> Comparison:
        """Return the arms under these names, on the events that all of them have."""
        arms = [replace(self.arm(recipe), name=name) for name, recipe in recipes.items()]
        events = list(arms[0].runs)
        for arm in arms:
            events = [event for event in events if event in arm.runs]
        title = f"{len(events)} events"
        if len(events) == 1:
            title = EVENTS[target_of(arms[0], events[0])]
        return Comparison(title, [arm.on(events) for arm in arms])


def follows(run: Result, recipe: Recipe) -> bool:
    """Return whether a run has these settings."""
    return all(run.settings.get(name) == value for name, value in recipe.items())


def target_of(arm: Arm, event: Event) -> str:
    """Return PHEME's own name for one of the arm's events."""
    return arm.on([event]).results[0].settings["data.target"]


def on_events(arm: Arm, targets: Collection[str]) -> Arm:
    """Return the arm on those of PHEME's events."""
    return arm.on([event for event in arm.runs if target_of(arm, event) in targets])


def published(figures: str) -> np.ndarray:
    """Return the paper's figures as rows of shares."""
    rows = [row.split() for row in figures.split(",")]
    return np.array(rows, dtype=float) / 1000


def table_2(study: Study, events: list[str]) -> str:
    """Return each strategy's mean accuracy over these events, by the share labelled. The paper's is in brackets."""
    event_rows = [list(EVENTS).index(event) for event in events]
    rows = []
    for name, (recipe, figures) in TABLE_2.items():
        arm = on_events(study.arm(recipe), events)
        row = [name]
        for column in range(min(arm.points - 1, TABLE_2_COLUMNS)):
            mean = estimate(*arm.at("accuracy", column + 1)).mean
            cell = f"{mean:.3f}"
            if figures:
                paper_means = published(figures)[event_rows].mean(axis=0)
                cell += f" ({paper_means[column]:.3f})"
            row.append(cell)
        rows.append(row)
    shares = [f"{10 + 5 * round_}%" for round_ in range(1, len(rows[0]))]
    return format_table(["Labelled", *shares], rows)


def paper_figure(figures: str, figure: str, events: list[str]) -> str:
    """Return the mean of these events in a row of the paper's Table 3, in brackets, or nothing if it has none."""
    if not figures:
        return ""
    accuracy, macro_f1 = published(figures)
    table = pd.DataFrame({"accuracy": accuracy, "macro_f1": macro_f1}, list(EVENTS))
    return f" ({table[figure][events].mean():.3f})"


def table_3(study: Study, figure: str) -> str:
    """Return each model's accuracy or macro F1 at 20% labelled, by event."""
    rows = []
    for name, (recipe, round_, figures) in TABLE_3.items():
        arm = study.arm(recipe)
        row = [name]
        for event in study.events:
            mean = estimate(*on_events(arm, [event]).at(figure, round_)).mean
            row.append(f"{mean:.3f}" + paper_figure(figures, figure, [event]))
        for events in study.groups.values():
            measured = with_interval(*on_events(arm, events).at(figure, round_))
            row.append(measured + paper_figure(figures, figure, events))
        rows.append(row)
    titles = [EVENTS[event] for event in study.events]
    return format_table(["Model", *titles, *study.groups], rows)


def claims() -> Iterator[Claim]:
    """Yield the paper's claims, and then two of ours."""
    for config, arm, factors in (("`ddt.yaml`", DDT, (1, 3, 4, 6)), ("literal", LITERAL, (1, 4))):
        for strategy in ("Entropy", "Random"):
            yield Claim(f"Dual-aspect picks beat {strategy.lower()}", config, arm, picking(arm, strategy))
        for statement, ablation in ABLATION_CLAIMS.items():
            yield Claim(statement, config, arm, arm | ABLATIONS[ablation])
        for n in factors:
            yield Claim(f"n = 2 beats n = {n}", config, with_n(arm, 2), with_n(arm, n))
    for name, change in (WEIGHTS | LAMBDAS).items():
        yield Claim(f"Weights of 1 beat {name}", "`ddt.yaml`, sampler attached", ATTACHED, ATTACHED | change)
    yield Claim("(Ours) The closed-form share helps", "`ddt.yaml`", DDT, DDT | ABLATIONS["no closed-form share"])
    yield Claim("(Ours) DDT beats the kernel detector", "`ddt.yaml`", DDT, KERNEL)


def judge(study: Study, claim: Claim) -> list[str]:
    """Return a claim's row, with the paired difference that it says is above zero."""
    comparison = study.comparison({"better": claim.better, "worse": claim.worse})
    better, worse = comparison.arms
    mean, _, high = comparison.differences[better, worse]
    seeds = min(len(gains) for gains in comparison.gains[better, worse])
    last_share = 5 + 5 * min(better.points, worse.points)
    tested_on = f"{comparison.name}, {seeds} seeds, to {last_share}%"
    verdict = VERDICTS.get(comparison.outcome(better, worse), "not shown")
    return [claim.statement, claim.config, tested_on, verdict, with_margin(mean, high, "+.3f")]


def claims_table(study: Study) -> str:
    """Return the verdict on each claim that the study has runs for."""
    rows = [judge(study, claim) for claim in claims() if study.of(claim.worse)]
    return format_table(["Claim", "DDT config", "Tested on", "Verdict", "Gain in accuracy"], rows, words=4)


def write_tables(study: Study, path: Path) -> str:
    """Write Markdown tables, with the paper's figures in brackets, and return them."""
    sections = {"The claims": claims_table(study)}
    for name, events in study.groups.items():
        sections[f"Table 2, {name.lower()}"] = table_2(study, events)
    for event in study.events:
        sections[f"Table 2, {EVENTS[event]}"] = table_2(study, [event])
    sections["Table 3, accuracy"] = table_3(study, "accuracy")
    sections["Table 3, macro F1"] = table_3(study, "macro_f1")
    text = "\n".join(f"## {title}\n\n{table}\n" for title, table in sections.items())
    path.write_text(text, encoding="utf-8")
    return text


def curves(study: Study, recipes: dict[str, Recipe]) -> Chart:
    """Return a chart of the arms' mean accuracy, on the events that all of them have."""
    comparison = study.comparison(recipes)
    return learning_curves(comparison, styles_of(comparison.arms))


def variants(name: str, arm: Recipe, changes: dict[str, Recipe]) -> dict[str, Recipe]:
    """Return an arm, and then the same with each change, by name."""
    recipes = {name: arm}
    for change_name, change in changes.items():
        recipes[change_name] = arm | change
    return recipes


def query_maps(result: Result) -> dict[str, Chart]:
    """Return a run's t-SNE pictures by title, and make its map if it has none."""
    settings = Settings([f"--config={result.folder / 'config.yaml'}", f"--run_dir={result.folder}"])
    experiment = Experiment(settings, say=lambda _: None)
    experiment.fit(with_map=True)
    with reading_ledger(experiment.folder) as ledger:
        assert ledger.map
        return pictures(ledger.map.points, list(experiment.data.classes), f"{result.data.name}. DDT.")


def write_figures(study: Study, path: Path) -> Path:
    """Write one page with the figures, and return its path."""
    console.prepare()
    charts = {}
    first_seeds = study.of(DDT | {"seed_everything": 0})
    for result in sorted(first_seeds, key=lambda run: run.data.name):
        event = EVENTS[result.settings["data.target"]]
        for title, chart in query_maps(result).items():
            charts[f"Figure 4, {event}: {title.lower()}"] = chart
    charts["Figure 5: ablations"] = curves(study, variants("DDT", DDT, ABLATIONS))
    charts["Figure 6: the shortlist factor"] = curves(study, {f"n = {n}": with_n(DDT, n) for n in (1, 2, 3, 4, 6)})
    charts["Figure 7: pre-training weights"] = curves(study, variants("all 1", ATTACHED, WEIGHTS))
    charts["Figure 8: lambda_t"] = curves(study, variants("all 1", ATTACHED, LAMBDAS))
    write_page(path, "figures.html", title="The DDT paper's figures, redrawn", charts=charts)
    return path

"""The DDT paper's tables, claims and figures, from a folder of finished runs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from datamodules.errors import require
from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from rumorsift.reports.page import COLOURS, as_svg, new_chart, write_page
from rumorsift.reports.results import Result
from rumorsift.reports.tsne import pictures

EVENTS = {
    "charliehebdo": "Charlie Hebdo",
    "ferguson": "Ferguson",
    "germanwings-crash": "Germanwings",
    "ottawashooting": "Ottawa",
    "sydneysiege": "Sydney",
}
UNTUNED = ["charliehebdo", "ottawashooting", "sydneysiege"]
Arm = dict[str, Any]

DDT: Arm = {"model": "DDT", "active.strategy": "DualAspect", "active.strategy.shortlist": 6, "model.fusion": "gate"}
DDT |= {
    "model.sampler_reads": "fused",
    "model.use_source": True,
    "model.kernel_share": 0.6,
    "model.detach_sampler": True,
}
DDT |= {f"model.{name}_weight": 1.0 for name in ("detector", "domain", "sampler", "finetune_sampler")}
ATTACHED = DDT | {"model.detach_sampler": False}
LITERAL = ATTACHED | {"model.fusion": "product", "model.kernel_share": 0.0, "active.strategy.shortlist": 2}
KERNEL: Arm = {"model": "KernelDetector"}


def picking(arm: Arm, strategy: str) -> Arm:
    """Return the arm with another strategy."""
    return {name: value for name, value in arm.items() if not name.startswith("active")} | {"active.strategy": strategy}


def with_n(arm: Arm, n: int) -> Arm:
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
ABLATIONS = {
    "no text in the sampler": {"model.sampler_reads": "affect"},
    "no affect in the sampler": {"model.sampler_reads": "text"},
    "no discriminator": {"model.domain_weight": 0.0},
    "no discriminator and no source": {"model.use_source": False},
    "no closed-form share": {"model.kernel_share": 0.0},
}
WEIGHTS = {f"{name}_weight 2": {f"model.{name}_weight": 2.0} for name in ("detector", "domain", "sampler")}
LAMBDAS = {f"lambda_t {value:g}": {"model.finetune_sampler_weight": value} for value in (0.5, 2.0)}


class Study:
    """The finished runs in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = [
            run for path in sorted(folder.glob("*/labels.sqlite")) if (run := Result.read(path.parent)).finished
        ]

    @property
    def events(self) -> list[str]:
        return self.figure(KERNEL).index.unique(0).tolist()

    @property
    def groups(self) -> dict[str, list[str]]:
        """The events to take means over: all, and those that had no part in choosing the settings."""
        untuned = [event for event in self.events if event in UNTUNED]
        return {"Mean": self.events} | ({"Not tuned on": untuned} if untuned else {})

    def of(self, arm: Arm) -> list[Result]:
        """Return an arm's runs."""
        return [run for run in self.runs if all(run.settings.get(name) == value for name, value in arm.items())]

    def figure(self, arm: Arm, name: str = "accuracy") -> pd.DataFrame:
        """Return a figure by event and seed (rows) and round (columns)."""
        runs = self.of(arm)
        rows = {(run.settings["data.target"], run.settings["seed_everything"]): run.rounds[name] for run in runs}
        require(runs, f"{self.folder} has no finished run with {arm}")
        require(len(rows) == len(runs), f"{self.folder} mixes studies with other settings: give each its own --run_dir")
        return pd.DataFrame(rows).T.sort_index()

    def gain(self, arm: Arm, other: Arm) -> tuple[float, float, str]:
        """Return the paired gain in accuracy over the rounds after the first, its margin, and what it covers."""
        own, theirs = self.figure(arm).align(self.figure(other), join="inner")
        gains = (own - theirs).dropna(axis=1).iloc[:, 1:]
        events = gains.index.unique(0)
        where = EVENTS[events[0]] if len(events) == 1 else f"{len(events)} events"
        return *interval(
            gains.mean(axis=1)
        ), f"{where}, {len(gains.index.unique(1))} seeds, to {10 + 5 * gains.shape[1]}%"


def interval(values: pd.Series) -> tuple[float, float]:
    """Return the mean over events, and its 95% margin from the seeds within each event (Welch's t)."""
    by_event = values.groupby(level=0)
    variances = by_event.var() / by_event.size() / by_event.ngroups**2
    freedom = variances.sum() ** 2 / max(1e-30, (variances**2 / (by_event.size() - 1)).sum())
    return by_event.mean().mean(), stats.t.ppf(0.975, freedom or 1) * variances.sum(skipna=False) ** 0.5


def published(figures: str) -> np.ndarray | None:
    """Return the paper's figures as rows of shares."""
    return np.array([row.split() for row in figures.split(",")], dtype=float) / 1000 if figures else None


def markdown(header: list[str], rows: list[list[str]], words: int = 1) -> str:
    """Return a table whose first columns hold words."""
    rule = ["---"] * words + ["---:"] * (len(header) - words)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def beside(ours: float, theirs: float | None, margin: float | None = None) -> str:
    """Return our figure, with the paper's in brackets."""
    return (
        f"{ours:.3f}" + ("" if margin is None else f" ± {margin:.3f}") + ("" if theirs is None else f" ({theirs:.3f})")
    )


def table_2(study: Study, events: list[str]) -> str:
    """Return each strategy's mean accuracy over these events, by the share labelled."""
    rows, places = [], [list(EVENTS).index(event) for event in events]
    for name, (arm, figures) in TABLE_2.items():
        ours = study.figure(arm).loc[events].groupby(level=0).mean().mean()[1:]
        theirs = published(figures)[places].mean(axis=0) if figures else [None] * 8
        rows.append([name, *map(beside, ours, theirs)])
    return markdown(["Labelled", *(f"{share}%" for share in range(15, 10 + 5 * len(rows[0]), 5))], rows)


def table_3(study: Study, figure: str) -> str:
    """Return each model's accuracy or macro F1 at 20% labelled, by event."""
    rows = []
    for name, (arm, round_, figures) in TABLE_3.items():
        ours = study.figure(arm, figure)[round_]
        theirs = pd.Series(published(figures)[int(figure != "accuracy")], EVENTS) if figures else None
        row = [name, *(beside(ours[event].mean(), theirs[event] if figures else None) for event in study.events)]
        for events in study.groups.values():
            mean, margin = interval(ours.loc[events])
            row.append(beside(mean, theirs[events].mean() if figures else None, margin))
        rows.append(row)
    return markdown(["Model", *map(EVENTS.get, study.events), *study.groups], rows)


def comparisons(study: Study) -> str:
    """Return each of the paper's claims as a paired difference that it says is above zero."""
    tests = []
    for config, arm, factors in (("`ddt.yaml`", DDT, (1, 3, 4, 6)), ("literal", LITERAL, (1, 4))):
        for other in ("Entropy", "Random"):
            tests.append((f"Dual-aspect picks beat {other.lower()}", config, arm, picking(arm, other)))
        for claim, name in zip(
            (
                "Text helps the sampler",
                "Affect helps the sampler",
                "Adversarial training helps",
                "Adversarial training and the source help",
            ),
            ABLATIONS,
            strict=False,
        ):
            tests.append((claim, config, arm, arm | ABLATIONS[name]))
        tests += [(f"n = 2 beats n = {n}", config, with_n(arm, 2), with_n(arm, n)) for n in factors]
    for name, change in (WEIGHTS | LAMBDAS).items():
        tests.append((f"Weights of 1 beat {name}", "`ddt.yaml`, sampler attached", ATTACHED, ATTACHED | change))
    tests.append(("(Ours) The closed-form share helps", "`ddt.yaml`", DDT, DDT | ABLATIONS["no closed-form share"]))
    tests.append(("(Ours) DDT beats the kernel detector", "`ddt.yaml`", DDT, KERNEL))
    rows = []
    for claim, config, arm, other in tests:
        if study.of(other):
            mean, margin, where = study.gain(arm, other)
            verdict = "**held**" if mean > margin else "**failed**" if mean < -margin else "not shown"
            rows.append([claim, config, where, verdict, f"{mean:+.3f} ± {margin:.3f}"])
    return markdown(["Claim", "DDT config", "Tested on", "Verdict", "Gain in accuracy"], rows, words=4)


def write_tables(study: Study, path: Path) -> str:
    """Write Markdown tables, with the paper's figures in brackets, and return them."""
    sections = {"The claims": comparisons(study)}
    sections |= {f"Table 2, {name.lower()}": table_2(study, events) for name, events in study.groups.items()}
    sections |= {f"Table 2, {EVENTS[event]}": table_2(study, [event]) for event in study.events}
    sections |= {"Table 3, accuracy": table_3(study, "accuracy"), "Table 3, macro F1": table_3(study, "macro_f1")}
    text = "\n".join(f"## {title}\n\n{table}\n" for title, table in sections.items())
    path.write_text(text, encoding="utf-8")
    return text


def curves(study: Study, arms: dict[str, Arm]) -> str:
    """Return an SVG of the arms' mean accuracy, over the runs and rounds that all of them have."""
    together = pd.concat({name: study.figure(arm) for name, arm in arms.items()}, axis=1, join="inner").dropna(axis=1)
    rounds = min(together[name].shape[1] for name in arms)
    chart = new_chart("Labelled (% of the event)", "Accuracy")
    for name, colour in zip(arms, COLOURS, strict=False):
        chart.plot(10 + 5 * np.arange(rounds), together[name].mean()[:rounds], ".-", color=colour, label=name)
    return as_svg(chart)


def write_figures(study: Study, path: Path) -> Path:
    """Write one page with the figures, and return its path."""
    console.prepare()
    charts = {}
    for result in sorted(study.of(DDT | {"seed_everything": 0}), key=lambda run: run.name):
        run = Experiment(
            Settings([f"--config={result.folder / 'config.yaml'}", f"--run_dir={result.folder}"]), say=lambda _: None
        )
        run.fit(with_map=True)
        with run.folder.reading() as ledger:
            maps = pictures(ledger.map.points, list(run.data.classes))
        charts |= {f"Figure 4, {EVENTS[run.data.target]}: {title.lower()}": svg for title, svg in maps.items()}
    charts["Figure 5: ablations"] = curves(study, {"DDT": DDT} | {name: DDT | own for name, own in ABLATIONS.items()})
    charts["Figure 6: the shortlist factor"] = curves(study, {f"n = {n}": with_n(DDT, n) for n in (1, 2, 3, 4, 6)})
    for title, changes in (("Figure 7: pre-training weights", WEIGHTS), ("Figure 8: lambda_t", LAMBDAS)):
        charts[title] = curves(study, {"all 1": ATTACHED} | {name: ATTACHED | own for name, own in changes.items()})
    write_page(path, "figures.html", title="The DDT paper's figures, redrawn", charts=charts)
    return path

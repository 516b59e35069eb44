"""What a comparison says in words."""

from rumorsift.reports.comparison import MIN_SEEDS_FOR_A_VERDICT, VERDICTS, Comparison
from rumorsift.reports.names import listed, shown, varied


def made_by(comparison: Comparison) -> str:
    """Name the models, a strategy that no arm's name does, and any label noise."""
    arms = comparison.arms
    encoders = [name for arm in arms for name in arm.encoders]
    parts = [listed(arm.model for arm in arms) + (f" on {listed(encoders)}" if encoders else "")]
    if len(strategies := {arm.strategy for arm in arms if not arm.is_reference}) == 1:
        parts.append(f"with {strategies.pop()} picks")
    if any(rates := sorted(arm.error_rate for arm in arms)):
        parts.append(f"with {listed(f'{100 * rate:g}%' for rate in rates)} of the labels wrong")
    return ", ".join(parts) + "."


def answer(comparison: Comparison) -> str:
    """Say what the comparison shows: against random picks where those differ, or else who wins most."""
    arms = comparison.arms
    if len(arms) == 1:
        return ""
    if not comparison.testable:
        return (
            f"A verdict needs two arms with {MIN_SEEDS_FOR_A_VERDICT} seeds in common, at the same number of labels, "
            "and accuracies that depend on the seed."
        )
    against_random = [
        f"{verdict.capitalize()}: {'; '.join(names)}."
        for verdict in (VERDICTS[1], VERDICTS[-1])
        if (names := [arm.name for arm, row in comparison.summary.items() if row["verdict"] == verdict])
    ]
    wins = {arm.name: len(comparison.beaten_by(arm)) for arm in arms}
    if not (most := max(wins.values())):
        return "None clearly beats another."
    best = "; ".join(name for name, count in wins.items() if count == most)
    return " ".join(against_random) or f"Most wins ({most}): {best}."


def scope(comparison: Comparison) -> str:
    """Say how far a win reaches, since seeds give no new posts."""
    if not any(map(comparison.beaten_by, comparison.arms)):
        return ""
    if any(event.has_fixed_test for event in comparison.events):
        return "This holds for these test posts alone: every seed has the same ones, so a narrow win may be their luck."
    return "This holds for these posts alone, which the seeds only reshuffle."


def events_covered(comparison: Comparison) -> str:
    """Name the events of an overall comparison, and any setting that differs between them."""
    if len(events := comparison.events) == 1:
        return ""
    names = [event.name.replace(f", {event.protocol}", "") for event in events]
    if len(corpora := {event.corpus for event in events}) == 1:
        names = [name.removeprefix(f"{min(corpora)}, ") for name in names]
    differing = [name for arm in comparison.arms for name in varied([run.method for run in arm.results]) if "." in name]
    return f"The mean over: {'; '.join(names)}." + (f" They differ in {listed(differing)}." if differing else "")


def posts_of(comparison: Comparison) -> str:
    """Describe one event's posts."""
    arm = comparison.arms[0]
    data, constant = arm.results[0].data, comparison.summary[arm]["majority_accuracy"]
    paths = [path for arm in comparison.arms for run in arm.results if (path := run.files.get("data.path"))]
    return (
        f"{data.pool:,} pool posts and {data.test:,} test posts{f', from {listed(paths)}' if paths else ''}. "
        f"The best constant answer gets {constant:.3f}."
    )


def shortened_curves(comparison: Comparison) -> list[str]:
    """Say which curves are cut short by a run or an event that ended early."""
    notes = []
    for arm in comparison.arms:
        for runs in arm.runs.values():
            if len(ends := {run.rounds[-1]["labels"]: shown(run.folder) for run in runs.values()}) > 1:
                notes.append(f"{arm.name} is shown only up to {min(ends)} labels, where {ends[min(ends)]} ends.")
        if len({*map(len, arm.counts.values())}) > 1:
            notes.append(f"The mean curve of {arm.name} has only the {arm.rounds} rounds that all its events have.")
    return notes

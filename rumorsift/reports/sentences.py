"""What a comparison says in words."""

from collections.abc import Sequence
from pathlib import PurePath

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import MIN_SEEDS_FOR_A_VERDICT, VERDICTS, Comparison
from rumorsift.reports.comparison_tables import place
from rumorsift.reports.names import alike, all_in_words, listed, shared, shown, varied
from rumorsift.reports.results import DECLINED, ENCODER, INITIAL, NOISE, REVISION, SEED, STEP, STRATEGY, TIME

SAID_ELSEWHERE = {
    *("model", ENCODER, REVISION, TIME, STRATEGY, NOISE, INITIAL, STEP, SEED),
    *("data", "data.target", "data.site", "data.split"),
}
"""The settings that a section's name, its first sentence or its curves already give."""


def made_by(comparison: Comparison) -> str:
    """Name the models, a strategy that no arm's name does, any label noise, and what no arm leaves at its default."""
    arms = comparison.arms
    parts = [_models(arms)]
    if len(strategies := {arm.strategy for arm in arms if not arm.is_reference}) == 1:
        parts.append(f"with {strategies.pop()} picks")
    if any(rates := sorted(arm.error_rate for arm in arms)):
        parts.append(f"with {listed(f'{100 * rate:g}%' for rate in rates)} of the labels wrong")
    return " ".join([", ".join(parts) + ".", *_shared_settings(arms)])


def _models(arms: Sequence[Arm]) -> str:
    """Name the models, each with the encoders that it reads."""
    on_encoders = []
    reading = [arm for arm in arms if arm.encoders]
    for kin in alike(reading, lambda arm: arm.model):
        encoders = listed(name for arm in kin for name in arm.encoders)
        on_encoders.append((kin[0].model, f" on {encoders}"))
    without = " with no encoder" if reading else ""
    on_encoders += [(arm.model, without) for arm in arms if not arm.encoders]
    groups = alike(on_encoders, lambda pair: pair[1])
    return "; ".join(listed(model for model, _ in pairs) + pairs[0][1] for pairs in groups)


def _shared_settings(arms: Sequence[Arm]) -> list[str]:
    """Name the settings that are not defaults, and that no name shows because all the arms have them."""
    runs = [run for arm in arms for run in arm.results]
    settings = shared([run.chosen for run in runs])
    settings = {name: value for name, value in settings.items() if name not in SAID_ELSEWHERE}
    source = shared([run.files for run in runs]).get("data.source")
    if source:
        settings["data.source"] = PurePath(source).name
    sentences = [f"Every run has {all_in_words(settings)}."] if settings else []
    said = {*SAID_ELSEWHERE, *settings}
    for kin in alike(runs, lambda run: run.settings["model"]):
        of_the_model = shared([run.chosen for run in kin])
        rest = {name: value for name, value in of_the_model.items() if name.startswith("model.") and name not in said}
        if rest:
            sentences.append(f"{kin[0].settings['model']} has {all_in_words(rest)}.")
    if any(DECLINED in run.notes for run in runs):
        sentences.append(DECLINED)
        shares = [f"{share:.0%}" for share in sorted(map(_share_declined, arms)) if share]
        sentences.append(f"In the arms that have any, those were {listed(shares)} of the questions.")
    return sentences


def _share_declined(arm: Arm) -> float:
    lasts = [run.rounds[-1] for run in arm.results]
    asked = sum(last["labels"] for last in lasts)
    answered = sum(last.get("answered", last["labels"]) for last in lasts)
    return (asked - answered) / max(asked, 1)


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
    """Name the events of an overall comparison, their common budget, and any setting that differs between them."""
    if len(events := comparison.events) == 1:
        return ""
    names = [event.name.replace(f", {event.protocol}", "") for event in events]
    if len(corpora := {event.corpus for event in events}) == 1:
        names = [name.removeprefix(f"{min(corpora)}, ") for name in names]
    differing = [name for arm in comparison.arms for name in varied([run.method for run in arm.results]) if "." in name]
    sentences = [f"The mean over: {'; '.join(names)}."]
    ends = [place(comparison, curve[-1]) for arm, curve in comparison.curves.items() if not arm.is_reference]
    if ends:
        unit = "labelled" if comparison.is_in_shares else "labels"
        sentences.append(f"An arm is taken up to the budget that it reached on all of them: {listed(ends)} {unit}.")
    if differing:
        sentences.append(f"They differ in {listed(differing)}.")
    return " ".join(sentences)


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
        if arm.counts != arm.reached:
            notes.append(f"The mean curve of {arm.name} has only the {arm.rounds} rounds that all its events have.")
    return notes

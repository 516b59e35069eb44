"""What a comparison says in words."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import MIN_SEEDS_FOR_A_VERDICT, VERDICTS, Comparison
from rumorsift.reports.comparison_tables import place
from rumorsift.reports.events import Event
from rumorsift.reports.names import alike, all_in_words, listed, shared, shown, varied
from rumorsift.reports.results import DECLINED, INITIAL, NOISE, SEED, STEP, TIME, Result
from rumorsift_core.run.choices import ENCODER, REVISION, STRATEGY

SAID_ELSEWHERE = {
    "model",
    ENCODER,
    REVISION,
    TIME,
    STRATEGY,
    NOISE,
    INITIAL,
    STEP,
    SEED,
    "data",
    "data.target",
    "data.site",
    "data.split",
}
"""The settings that a section's name, its first sentence or its curves already give."""


def made_by(comparison: Comparison) -> str:
    """Name the models, a strategy that no arm's name does, any label noise, and what no arm leaves at its default."""
    arms = comparison.arms
    parts = [_models(arms)]
    strategies = {arm.strategy for arm in arms if not arm.is_reference}
    if len(strategies) == 1:
        parts.append(f"with {strategies.pop()} picks")
    error_rates = sorted(arm.error_rate for arm in arms)
    if any(error_rates):
        percentages = listed(f"{100 * rate:g}%" for rate in error_rates)
        parts.append(f"with {percentages} of the labels wrong")

    sentences = [", ".join(parts) + "."]
    sentences += _shared_settings(comparison.runs)
    sentences += _declined_questions(comparison)
    return " ".join(sentences)


def _models(arms: Sequence[Arm]) -> str:
    """Name the models, each with the encoders that it reads."""
    with_encoder = [arm for arm in arms if arm.encoders]
    without_encoder = [arm.model for arm in arms if not arm.encoders]
    if not with_encoder:
        return listed(without_encoder)

    models_by_encoders = defaultdict(list)
    for same_model in alike(with_encoder, lambda arm: arm.model):
        encoders = listed(encoder for arm in same_model for encoder in arm.encoders)
        models_by_encoders[encoders].append(same_model[0].model)
    phrases = [f"{listed(models)} on {encoders}" for encoders, models in models_by_encoders.items()]
    if without_encoder:
        phrases.append(f"{listed(without_encoder)} with no encoder")
    return "; ".join(phrases)


def _shared_settings(runs: Sequence[Result]) -> list[str]:
    """Name the settings that are not defaults, and that no name shows because all the arms have them."""
    settings = shared([run.chosen for run in runs])
    settings = {name: value for name, value in settings.items() if name not in SAID_ELSEWHERE}
    source = shared([run.files for run in runs]).get("data.source")
    if source:
        settings["data.source"] = PurePath(source).name
    sentences = []
    if settings:
        sentences.append(f"Every run has {all_in_words(settings)}.")

    said = SAID_ELSEWHERE | set(settings)
    for same_model in alike(runs, lambda run: run.settings["model"]):
        chosen = shared([run.chosen for run in same_model])
        unsaid = {name: value for name, value in chosen.items() if name.startswith("model.") and name not in said}
        if unsaid:
            sentences.append(f"{same_model[0].settings['model']} has {all_in_words(unsaid)}.")
    return sentences


def _declined_questions(comparison: Comparison) -> list[str]:
    if not any(DECLINED in run.notes for run in comparison.runs):
        return []
    shares = sorted(_share_declined(arm) for arm in comparison.arms)
    percentages = listed(f"{share:.0%}" for share in shares if share)
    return [DECLINED, f"In the arms that have any, those were {percentages} of the questions."]


def _share_declined(arm: Arm) -> float:
    last_rounds = [run.rounds[-1] for run in arm.results]
    asked = sum(row["labels"] for row in last_rounds)
    answered = sum(row.get("answered", row["labels"]) for row in last_rounds)
    return (asked - answered) / max(asked, 1)


def answer(comparison: Comparison) -> str:
    """Say what the comparison shows: against random picks where those differ, or else who wins most."""
    if len(comparison.arms) == 1:
        return ""
    if not comparison.testable:
        return (
            f"A verdict needs two arms with {MIN_SEEDS_FOR_A_VERDICT} seeds in common, at the same number of labels, "
            "and accuracies that depend on the seed."
        )
    against_random = _against_random(comparison)
    if against_random:
        return against_random
    wins = {arm.name: len(comparison.beaten_by(arm)) for arm in comparison.arms}
    most_wins = max(wins.values())
    if most_wins == 0:
        return "None clearly beats another."
    winners = "; ".join(name for name, count in wins.items() if count == most_wins)
    return f"Most wins ({most_wins}): {winners}."


def _against_random(comparison: Comparison) -> str:
    """Name the arms that are clearly better or worse than random picks."""
    sentences = []
    for verdict in (VERDICTS[1], VERDICTS[-1]):
        names = [arm.name for arm, row in comparison.summary.items() if row["verdict"] == verdict]
        if names:
            sentences.append(f"{verdict.capitalize()}: {'; '.join(names)}.")
    return " ".join(sentences)


def scope(comparison: Comparison) -> str:
    """Say how far a win reaches, since seeds give no new posts."""
    if not any(comparison.beaten_by(arm) for arm in comparison.arms):
        return ""
    if any(event.has_fixed_test for event in comparison.events):
        return "This holds for these test posts alone: every seed has the same ones, so a narrow win may be their luck."
    return "This holds for these posts alone, which the seeds only reshuffle."


def events_covered(comparison: Comparison) -> str:
    """Name the events of an overall comparison, their common budget, and any setting that differs between them."""
    if len(comparison.events) == 1:
        return ""
    sentences = [f"The mean over: {'; '.join(_short_names(comparison.events))}."]

    ends = [place(comparison, curve[-1]) for arm, curve in comparison.curves.items() if not arm.is_reference]
    if ends:
        unit = "labelled" if comparison.is_in_shares else "labels"
        sentences.append(f"An arm is taken up to the budget that it reached on all of them: {listed(ends)} {unit}.")

    differing = []
    for arm in comparison.arms:
        names = varied([run.method for run in arm.results])
        differing += [name for name in names if "." in name]  # the others are checksums of the data
    if differing:
        sentences.append(f"They differ in {listed(differing)}.")
    return " ".join(sentences)


def _short_names(events: Sequence[Event]) -> list[str]:
    """Return the events' names without their split, and without their corpus if they have only one."""
    names = [event.name.replace(f", {event.protocol}", "") for event in events]
    corpus = events[0].corpus
    if all(event.corpus == corpus for event in events):
        return [name.removeprefix(f"{corpus}, ") for name in names]
    return names


def posts_of(comparison: Comparison) -> str:
    """Describe one event's posts."""
    arm = comparison.arms[0]
    data = arm.results[0].data
    posts = f"{data.pool:,} pool posts and {data.test:,} test posts"
    paths = [run.files["data.path"] for run in comparison.runs if run.files.get("data.path")]
    if paths:
        posts += f", from {listed(paths)}"
    majority_accuracy = comparison.summary[arm]["majority_accuracy"]
    return f"{posts}. The best constant answer gets {majority_accuracy:.3f}."


def shortened_curves(comparison: Comparison) -> list[str]:
    """Say which curves are cut short by a run or an event that ended early."""
    notes = []
    for arm in comparison.arms:
        for by_seed in arm.runs.values():
            folders_by_end = {run.rounds[-1]["labels"]: shown(run.folder) for run in by_seed.values()}
            if len(folders_by_end) > 1:
                end = min(folders_by_end)
                notes.append(f"{arm.name} is shown only up to {end} labels, where {folders_by_end[end]} ends.")
        if arm.counts != arm.reached:
            notes.append(f"The mean curve of {arm.name} has only the {arm.rounds} rounds that all its events have.")
    return notes

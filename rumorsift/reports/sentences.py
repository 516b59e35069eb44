"""What a comparison says in words."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import MIN_SEEDS_FOR_A_VERDICT, Comparison
from rumorsift.reports.comparison_tables import over_the_curve, place
from rumorsift.reports.events import Event
from rumorsift.reports.intervals import ROUNDING
from rumorsift.reports.names import alike, all_in_words, capitalised, listed, shared, shown, varied
from rumorsift.reports.results import DECLINED, INITIAL, NOISE, SEED, STEP, TIME, Result
from rumorsift_core.figures import counted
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
CLARITIES = {1: "is clear", 0: "is not clear", None: "cannot be tested"}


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
    """Say which arm leads and whether that is clear, and which arms differ clearly from the baseline."""
    if len(comparison.arms) == 1:
        return ""
    sentences = _lead(comparison)
    if not comparison.testable:
        sentences.append(
            f"A verdict needs two arms with {MIN_SEEDS_FOR_A_VERDICT} seeds in common, at the same cost in "
            f"{comparison.cost.unit}, and scores that depend on the seed."
        )
    for outcome in (1, -1):
        verdict = comparison.baseline.verdict(outcome)
        names = [arm.name for arm, row in comparison.summary.items() if row["verdict"] == verdict]
        if names:
            sentences.append(f"{capitalised(verdict)}: {'; '.join(names)}.")
    return " ".join(sentences)


def _lead(comparison: Comparison) -> list[str]:
    leaders = comparison.leaders()
    if leaders is None:
        return []
    leader, runner_up = leaders
    lead = comparison.differences[leader, runner_up].mean
    metric = comparison.metric_in_words + over_the_curve(comparison)
    if lead < -ROUNDING:  # pairs may share different seeds or amounts, and so go round in a circle
        return [f"No arm leads all the others in {metric}."]

    if lead <= ROUNDING:
        sentences = [f"In {metric}, {leader.name} is level with {runner_up.name}, and nothing is ahead of them."]
    else:
        size = f"{lead:.3f}".replace("0.000", "less than 0.001")
        clarity = CLARITIES[comparison.outcome(leader, runner_up)]
        sentences = [
            f"{leader.name} leads in {metric}. Its mean lead of {size} over the next, {runner_up.name}, {clarity}."
        ]
    unpaired = "; ".join(arm.name for arm in comparison.unpaired_with(leader))
    if unpaired:
        sentences.append(f"That leaves out what has no run with the same seed and cost as {leader.name}: {unpaired}.")
    return sentences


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
    if ends and comparison.arms[0].axis.follows_rounds:
        unit = comparison.cost.unit
        if comparison.is_in_shares:
            unit = "labelled"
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
    return f"{posts}. The best constant answer has an accuracy of {majority_accuracy:.3f}."


def shortened_curves(comparison: Comparison) -> list[str]:
    """Say which curves are cut short by a run or an event that ended early."""
    if comparison.arms[0].axis.follows_rounds:
        notes = _shortest_seeds(comparison)
    else:
        notes = _shared_ranges(comparison)
    for arm in comparison.arms:
        if any(len(points) > arm.points for points in arm.reached.values()):
            rounds = counted(arm.points, "round")
            notes.append(f"The mean curve of {arm.name} has only the {rounds} that all its events have.")
    return notes


def _shortest_seeds(comparison: Comparison) -> list[str]:
    """Say where each arm's curves end, if some of its seeds went further."""
    notes = []
    for arm in comparison.arms:
        for event, by_seed in arm.runs.items():
            folders_by_end = {run.rounds[-1]["labels"]: shown(run.folder) for run in by_seed.values()}
            if len(folders_by_end) > 1:
                end = comparison.cost.in_words(max(arm.reached[event]))
                folder = folders_by_end[min(folders_by_end)]
                notes.append(f"{arm.name} is shown only up to {end}, which all its seeds reach. {folder} ends first.")
    return notes


def _shared_ranges(comparison: Comparison) -> list[str]:
    """Say over which amounts each event's curves are read, where those are not the rounds'."""
    curves = [arm for arm in comparison.arms if arm.points > 1]
    if not curves:
        return []
    cost = comparison.cost
    notes = []
    for event, amounts in curves[0].amounts.items():
        note = f"On {event.name}, the curves go from {amounts[0]:{cost.form}} to {cost.in_words(amounts[-1])}"
        shortest = curves[0].axis.cut_by(event)
        if shortest:
            note += f", where {shown(shortest.folder)} ends"
        notes.append(f"{note}.")
    return notes

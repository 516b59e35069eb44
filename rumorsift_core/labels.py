"""Class names, as people write them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches

from rumorsift_core.errors import require
from rumorsift_core.options import option
from rumorsift_core.tables.sheet import column_key

Name = str | int | bool
"""A class's name in the settings, where YAML reads ``1`` as a number and ``yes`` as true."""

MAX_CLASSES = 1000
OR = " or "
"""Joins the labels that are read as one class into its name. So a group is kept wherever its class is."""
DECIMALS = re.compile(r"(?<=\d)[.,]0+$")
DEFAULT_CLASSES = ("misinformation", "other")
# "False" is not here: in a column called is_fake it means the opposite.
MISINFORMATION = {"fake", "fake_news", "rumour", "rumor", "misinformation", "misinfo", "disinformation", "hoax"}
NOT_MISINFORMATION = {prefix + name for prefix in ("non", "non_", "not_") for name in MISINFORMATION}
VERDICTS = MISINFORMATION | NOT_MISINFORMATION | {
    "0", "1", "true", "false", "yes", "no", "real", "real_news", "other", "unverified", "misleading", "satire",
    "mixed", "genuine", "reliable", "unreliable", "mostly_true", "mostly_false", "half_true",
}  # fmt: skip
NO_LABEL = {
    "", "_", "?", "??", "???", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "nil", "none",
    "unlabelled", "unlabeled", "no_label", "not_labelled", "not_labeled", "(blank)", "(none)", "undefined",
    "skip", "skipped", "todo", "tbd", "\u2013", "\u2014", "\u2212",
}  # fmt: skip
LIST_OF_ONE = re.compile(r"""\[\s*+("(?:[^"\\]|\\.)*+"|'[^']*+'|[^,"'\[\]]*+)\s*+\]""")
RARE_SHARE = 0.02
MANY_LABELS = 50


def plain_label(label: Name) -> str:
    """Return a label out of its list, as in doccano's ``["fake"]``, and without a full stop or the end of ``1.0``."""
    text = unicodedata.normalize("NFC", str(label)).strip()
    list_of_one = LIST_OF_ONE.fullmatch(text)
    if list_of_one:
        text = list_of_one[1].strip("'")
        if text.startswith('"'):
            with suppress(ValueError):
                text = json.loads(text)
    return DECIMALS.sub("", text.strip().rstrip(".").rstrip())


def label_key(label: Name) -> str:
    """Return a label without anything that does not make it another."""
    return column_key(plain_label(label))


def are_several(label: str) -> bool:
    """Return whether a cell holds a list or an object that is not one label."""
    return label[:1] + label[-1:] in ("[]", "{}") and not LIST_OF_ONE.fullmatch(label)


def none_keys(labels: Iterable[str]) -> set[str]:
    """Return the keys that mean no label among these. Beside 0, so does -1, as in scikit-learn."""
    keys = set(NO_LABEL)
    if any(label_key(label) == "0" for label in labels):
        keys.add(label_key(-1))
    return keys


def members(name: str) -> list[str]:
    """Return the labels that a class stands for."""
    return name.split(OR)


def is_group(name: str) -> bool:
    """Return whether a class stands for several labels."""
    return OR in name


def is_within(name: Name, class_name: str) -> bool:
    """Return whether a class stands for every label that ``name`` does."""
    labels = members(class_name)
    if isinstance(name, str):
        return all(find_namesake(label, labels) for label in members(name))
    return find_namesake(name, labels) is not None


def find_class(name: Name, classes: Collection[str]) -> str | None:
    """Return the class that ``name`` spells, or else the group that it is within, if any."""
    namesake = find_namesake(name, classes)
    if namesake:
        return namesake
    return next((group for group in classes if is_group(group) and is_within(name, group)), None)


def find_namesake(name: Name, classes: Iterable[str]) -> str | None:
    """Return the class that ``name`` spells, if any."""
    keys = {label_key(name)} - {""}
    if name is True:
        keys.add("yes")
    elif name is False:
        keys.add("no")

    first_alike = None
    for class_name in classes:
        if class_name == name:
            return class_name
        if first_alike is None and label_key(class_name) in keys:
            first_alike = class_name
    return first_alike


def class_names(named: Sequence[Name] | str | None) -> Sequence[Name] | None:
    """Return the classes of the settings, which may be one string with commas."""
    if isinstance(named, str):
        return [name.strip() for name in named.split(",")]
    return named


def choose_classes(
    written: Iterable[str], names: Sequence[Name] | None, known: Sequence[Name] | None = None
) -> tuple[str, ...]:
    """Return the classes that the settings name, or else those of a label column, each in its commonest spelling.

    One that is ``known`` to be a class, as a stored run's are, is never taken for a marker of no label.
    """
    spellings = _commonest_spellings(written)
    if names is None:
        classes = _classes_of_column(spellings, known=known or ())
    else:
        classes = _named_classes(names, spellings=spellings.values())
    require(
        len(classes) <= MAX_CLASSES, f"There are {len(classes):,} labels, over the limit of {MAX_CLASSES:,} classes"
    )
    return tuple(classes)


def _commonest_spellings(written: Iterable[str]) -> dict[str, str]:
    """Return each label's commonest spelling, by its key."""
    counts = Counter(written)
    labels = [label for label in counts if not are_several(label)]
    labels.sort(key=lambda label: (-counts[label], label.swapcase()))
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), plain_label(label))
    return spellings


def _named_classes(names: Sequence[Name], spellings: Collection[str]) -> list[str]:
    """Return the settings' classes. One that YAML took for a number or a truth value is spelt as the table has it."""
    classes = []
    for name in names:
        if isinstance(name, str):
            classes.append(name)
        else:
            classes.append(find_namesake(name, spellings) or str(name).lower())
    keys = {label_key(name) for name in classes} - {""}
    require(
        len(classes) > 1 and len(keys) == len(classes),
        f"data.classes must name two classes or more, each once, as in: {option('data.classes', 'fake,real')}",
    )
    return classes


def _classes_of_column(spellings: Mapping[str, str], known: Sequence[Name]) -> list[str]:
    known_keys = {label_key(name) for name in known} - {""}
    markers = none_keys(spellings) - known_keys
    classes = [spellings[key] for key in sorted(spellings.keys() - markers)]
    if not classes:
        return list(DEFAULT_CLASSES)
    if not known:
        _require_clear_markers(classes, {key: spellings[key] for key in markers & spellings.keys()})
    known_names = [str(name) for name in known]
    if len(classes) == 1 and find_class(classes[0], known_names):
        return known_names
    if len(classes) == 1:
        require(
            recognise(classes), f"Every label is {classes[0][:60]!r}: name all the classes as {option('data.classes')}"
        )
        classes.append(DEFAULT_CLASSES[1])
    return classes


def _require_clear_markers(classes: Sequence[str], markers: Mapping[str, str]) -> None:
    """Ask about a ``none`` or a ``-1`` that is as likely a class: blanks mean no label already, or it fills a gap."""
    words = [word for key, word in markers.items() if key]
    if len(words) != 1 or label_key(words[0]) not in ("none", label_key(-1)):
        return
    marker = words[0]
    names = ",".join(name[:60] for name in classes[:20])
    with_marker = f"{names},{marker}"
    without_marker = names
    if len(classes) == 1:
        without_marker = f"{names},{DEFAULT_CLASSES[1]}"
    require(
        len(classes) > 1 and "" not in markers and "-2" not in classes,
        f"The label {marker!r} may be a class, or mean no label: "
        f"give {option('data.classes', with_marker)} or {option('data.classes', without_marker)}",
    )


def likely_slips(counts: Mapping[str, int]) -> list[tuple[str, str | None]]:
    """Return each rare class that is nearly a commoner one, with that, and each that only one of many posts has."""
    if len(counts) <= 2:
        return []
    total = sum(counts.values())
    names = {label_key(name)[:60]: name for name in counts}
    slips: list[tuple[str, str | None]] = []
    for key, name in names.items():
        if counts[name] > max(2, RARE_SHARE * total):
            continue
        commoner_keys = [other for other in names if counts[names[other]] > counts[name]][:100]
        close_keys = get_close_matches(key, commoner_keys, n=1, cutoff=0.7)
        if not close_keys:
            close_keys = [other for other in commoner_keys if other.startswith(key)]
        if close_keys:
            slips.append((name, names[close_keys[0]]))
        elif counts[name] == 1 and total >= MANY_LABELS:
            slips.append((name, None))
    return slips


def recognise(classes: Iterable[str]) -> str | None:
    """Return the one class that has a common name for misinformation."""
    candidates = [name for name in classes if label_key(name) in MISINFORMATION]
    if len(candidates) == 1:
        return candidates[0]
    return None

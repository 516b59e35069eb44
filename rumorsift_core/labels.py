"""Class names, as people write them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import filterfalse

from rumorsift_core.errors import require
from rumorsift_core.tables import column_key

Name = str | int | bool
"""A class's name in the settings, where YAML reads ``1`` as a number and ``yes`` as true."""

MAX_CLASSES = 1000
DECIMALS = re.compile(r"(?<=\d)[.,]0+$")
DEFAULT_CLASSES = ("misinformation", "other")
# "False" is not here: in a column called is_fake it means the opposite.
MISINFORMATION = {"fake", "fake_news", "rumour", "rumor", "misinformation", "misinfo", "disinformation", "hoax"}
VERDICTS = MISINFORMATION | {"0", "1", "true", "false", "yes", "no", "real", "real_news", "other", "unverified"}
VERDICTS |= {"misleading", "satire", "mixed", "genuine", "reliable", "unreliable", "mostly_true", "mostly_false"}
VERDICTS |= {"half_true", *(f"{no}{name}" for no in ("non", "non_", "not_") for name in MISINFORMATION)}
NO_LABEL = {"", "_", "?", "??", "???", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "nil", "none"}
NO_LABEL |= {"unlabelled", "unlabeled", "no_label", "not_labelled", "not_labeled", "(blank)", "(none)", "undefined"}
NO_LABEL |= {"skip", "skipped", "todo", "tbd", "\u2013", "\u2014", "\u2212"}
LIST_OF_ONE = re.compile(r"""\[\s*+("(?:[^"\\]|\\.)*+"|'[^']*+'|[^,"'\[\]]*+)\s*+\]""")
RARE, MANY_LABELS = 0.02, 50


def plain_label(label: Name) -> str:
    """Return a label out of its list, as in doccano's ``["fake"]``, and without a full stop or the end of ``1.0``."""
    text = unicodedata.normalize("NFC", str(label)).strip()
    if found := LIST_OF_ONE.fullmatch(text):
        text = found[1].strip("'")
        with suppress(ValueError):
            text = json.loads(text) if text.startswith('"') else text
    return DECIMALS.sub("", text.strip().rstrip(".").rstrip())


def label_key(label: Name) -> str:
    """Return a label without anything that does not make it another."""
    return column_key(plain_label(label))


def are_several(label: str) -> bool:
    """Return whether a cell holds a list or an object that is not one label."""
    return label[:1] + label[-1:] in ("[]", "{}") and not LIST_OF_ONE.fullmatch(label)


def none_keys(labels: Iterable[str]) -> set[str]:
    """Return the keys that mean no label among these. Beside 0, so does -1, as in scikit-learn."""
    return NO_LABEL | ({label_key(-1)} if "0" in map(label_key, labels) else set())


def find_class(name: Name, classes: Iterable[str]) -> str | None:
    """Return the class that ``name`` spells, if any."""
    keys = {label_key(name), *(["yes" if name else "no"] if isinstance(name, bool) else [])}
    found = [own for own in classes if own == name or label_key(own) in keys - {""}]
    return next((own for own in found if own == name), found[0] if found else None)


def class_names(named: Sequence[Name] | str | None) -> Sequence[Name] | None:
    """Return the classes of the settings, which may be one string with commas."""
    return [name.strip() for name in named.split(",")] if isinstance(named, str) else named


def choose_classes(
    written: Iterable[str], names: Sequence[Name] | None, known: Sequence[Name] | None = None
) -> tuple[str, ...]:
    """Return the classes that the settings name, or else those of a label column, each in its commonest spelling.

    One that is ``known`` to be a class, as a stored run's are, is never taken for a marker of no label.
    """
    spellings: dict[str, str] = {}
    counts = Counter(written)
    for label in sorted(filterfalse(are_several, counts), key=lambda label: (-counts[label], label.swapcase())):
        spellings.setdefault(label_key(label), plain_label(label))
    if names is not None:
        classes = [n if isinstance(n, str) else find_class(n, spellings.values()) or str(n).lower() for n in names]
        require(
            1 < len(classes) == len({label_key(name) for name in classes} - {""}),
            "data.classes must name two classes or more, each once, as in: --data.classes fake,real",
        )
    else:
        markers = none_keys(spellings) - {key for name in known or () if (key := label_key(name))}
        classes = [spellings[key] for key in sorted(spellings.keys() - markers)]
        if classes and not known:
            _require_clear_markers(classes, {key: spellings[key] for key in markers & spellings.keys()})
        classes = classes or list(DEFAULT_CLASSES)
        if len(classes) == 1:
            require(recognise(classes), f"Every label is {classes[0][:60]!r}: name all the classes as --data.classes")
            classes.append(DEFAULT_CLASSES[1])
    require(
        len(classes) <= MAX_CLASSES, f"There are {len(classes):,} labels, over the limit of {MAX_CLASSES:,} classes"
    )
    return tuple(classes)


def _require_clear_markers(classes: Sequence[str], markers: Mapping[str, str]) -> None:
    """Ask about a ``none`` or a ``-1`` that is as likely a class: blanks mean no label already, or it fills a gap."""
    words = [word for key, word in markers.items() if key]
    if len(words) == 1 and label_key(words[0]) in ("none", label_key(-1)):
        names = ",".join(name[:60] for name in classes[:20])
        without = names if classes[1:] else f"{names},{DEFAULT_CLASSES[1]}"
        require(
            classes[1:] and "" not in markers and "-2" not in classes,
            f"The label {words[0]!r} may be a class, or mean no label: "
            f"give --data.classes={names},{words[0]} or --data.classes={without}",
        )


def likely_slips(counts: Mapping[str, int]) -> list[tuple[str, str | None]]:
    """Return each rare class that is nearly a commoner one, with that, and each that only one of many posts has."""
    total, slips = sum(counts.values()), list[tuple[str, str | None]]()
    keys = {label_key(name)[:60]: name for name in counts}
    for key, name in keys.items() if len(counts) > 2 else ():
        if counts[name] <= max(2, RARE * total):
            commoner = [other for other, own in keys.items() if counts[own] > counts[name]][:100]
            close = get_close_matches(key, commoner, 1, 0.7) or [other for other in commoner if other.startswith(key)]
            if close or (counts[name] == 1 and total >= MANY_LABELS):
                slips.append((name, keys[close[0]] if close else None))
    return slips


def recognise(classes: Iterable[str]) -> str | None:
    """Return the one class that has a common name for misinformation."""
    found = [name for name in classes if label_key(name) in MISINFORMATION]
    return found[0] if len(found) == 1 else None

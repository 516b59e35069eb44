"""Class names, as people write them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from datamodules.errors import require
from datamodules.tables import column_key

Name = str | int | bool
"""A class's name in the settings, where YAML reads ``1`` as a number and ``yes`` as true."""

MAX_CLASSES = 1000
DECIMALS = re.compile(r"(?<=\d)[.,]0+$")
DEFAULT_CLASSES = ("misinformation", "other")
# "False" is not here: in a column called is_fake it means the opposite.
MISINFORMATION = {"fake", "fake_news", "rumour", "rumor", "misinformation", "misinfo", "disinformation", "hoax"}
NO_LABEL = {"", "_", "?", "na", "n/a", "#n/a", "nan", "null", "unlabelled", "unlabeled"}


def label_key(label: Name) -> str:
    """Return a label without what does not make it another: case, spacing, and the decimals of ``1.0``."""
    return column_key(DECIMALS.sub("", str(label).strip()))


def find_class(name: Name, classes: Iterable[str]) -> str | None:
    """Return the class that ``name`` spells, if any."""
    keys = {label_key(name), *(["yes" if name else "no"] if isinstance(name, bool) else [])}
    return next((own for own in classes if label_key(own) in keys), None)


def choose_classes(written: Iterable[str], named: Sequence[Name] | str | None) -> tuple[str, ...]:
    """Return the classes that the settings name, or else those of a label column, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    counts = Counter(written)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        spellings.setdefault(label_key(label), DECIMALS.sub("", label))
    if named is not None:
        names = [name.strip() for name in named.split(",")] if isinstance(named, str) else named
        classes = [n if isinstance(n, str) else find_class(n, spellings.values()) or str(n).lower() for n in names]
        require(
            1 < len(classes) == len({label_key(name) for name in classes} - {""}),
            "data.classes must name two classes or more, each once, as in: --data.classes fake,real",
        )
    else:
        classes = [spellings[key] for key in sorted(spellings.keys() - NO_LABEL)] or list(DEFAULT_CLASSES)
        if len(classes) == 1:
            require(recognise(classes), f"Every label is {classes[0]!r}: name all the classes as --data.classes")
            classes.append(DEFAULT_CLASSES[1])
    require(
        len(classes) <= MAX_CLASSES, f"There are {len(classes):,} labels, over the limit of {MAX_CLASSES:,} classes"
    )
    return tuple(classes)


def recognise(classes: Iterable[str]) -> str | None:
    """Return the one class that has a common name for misinformation."""
    found = [name for name in classes if label_key(name) in MISINFORMATION]
    return found[0] if len(found) == 1 else None

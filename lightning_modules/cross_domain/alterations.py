"""Small falsifications of English texts, from which FinDCL learns what a discrepancy looks like."""

import random
import re
from collections.abc import Callable, Sequence

NEGATION = re.compile(r"(?i)\b(not|no|never) ")
AUXILIARY = re.compile(r"(?i)\b(is|are|was|were|has|have|had|will|can|did|does)\b")
NUMBER = re.compile(r"\b\d{1,6}\b")
NAME = re.compile(r"(?<=\s)[A-Z][a-z]{2,}")


def deny(text: str, dice: random.Random) -> str:
    """Take a negation out, or put one in."""
    return NEGATION.sub("", text, count=1) if NEGATION.search(text) else AUXILIARY.sub(r"\1 not", text, count=1)


def confuse(text: str, dice: random.Random) -> str:
    """Exchange the first name and the last."""
    if len(names := list(NAME.finditer(text))) < 2:
        return text
    first, last = names[0], names[-1]
    return text[: first.start()] + last[0] + text[first.end() : last.start()] + first[0] + text[last.end() :]


def exaggerate(text: str, dice: random.Random) -> str:
    """Raise the first number."""
    return NUMBER.sub(lambda number: str(int(number[0]) + dice.randint(1, 10)), text, count=1)


RULES: list[Callable[[str, random.Random], str]] = [deny, confuse, exaggerate]
KINDS = len(RULES) + 1
"""The last kind is fabrication: another text altogether."""


def alter(texts: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return a falsified text for each, and its kind. A rule's result depends on the text alone, so it is cached."""
    altered, kinds = [], []
    for place, text in enumerate(texts):
        dice = random.Random(text)
        options = [*(rule(text, dice) for rule in RULES), texts[place - 1]]
        kinds.append(dice.choice([kind for kind in range(KINDS) if options[kind] != text or kind == KINDS - 1]))
        altered.append(options[kinds[-1]])
    return altered, kinds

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
    if NEGATION.search(text):
        return NEGATION.sub("", text, count=1)
    return AUXILIARY.sub(r"\1 not", text, count=1)


def confuse(text: str, dice: random.Random) -> str:
    """Exchange the first name and the last."""
    names = list(NAME.finditer(text))
    if len(names) < 2:
        return text
    first = names[0]
    last = names[-1]
    between = text[first.end() : last.start()]
    return text[: first.start()] + last.group() + between + first.group() + text[last.end() :]


def exaggerate(text: str, dice: random.Random) -> str:
    """Raise the first number."""
    return NUMBER.sub(lambda number: str(int(number[0]) + dice.randint(1, 10)), text, count=1)


RULES: list[Callable[[str, random.Random], str]] = [deny, confuse, exaggerate]
FABRICATION = len(RULES)
"""The last kind of falsification: another text altogether."""
KINDS = len(RULES) + 1


def alter(texts: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return a falsified text for each, and its kind. A rule's result depends on the text alone, so it is cached."""
    altered = []
    kinds = []
    for place, text in enumerate(texts):
        dice = random.Random(text)
        options = [rule(text, dice) for rule in RULES]
        possible_kinds = [kind for kind, option in enumerate(options) if option != text]
        options.append(texts[place - 1])
        possible_kinds.append(FABRICATION)
        kind = dice.choice(possible_kinds)
        altered.append(options[kind])
        kinds.append(kind)
    return altered, kinds

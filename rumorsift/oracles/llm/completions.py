"""Reading what a server sent back. Any part of it may be missing, or of another type."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rumorsift.oracles.llm.prompt import ANSWER
from rumorsift_core.advice import Opinion
from rumorsift_core.labels import find_class
from rumorsift_core.tables.sheet import as_text

MAX_TOKENS = 10**9
THINKING = "<think>"
END_OF_THINKING = "</think>"
FENCE = re.compile(r"^```(json)?|```$")
WRAPPING = " \t\r\n\"'`*.:{}"
"""What may stand round a class's name."""


class Token(BaseModel):
    """One that was written, with those that might have been written in its place."""

    token: str
    logprob: float = Field(le=0.01)
    codes: list[int] | None = Field(None, alias="bytes")
    top_logprobs: list["Token"] | None = None

    @property
    def spelling(self) -> bytes:
        """Its bytes, since a token may be only a part of a letter."""
        if self.codes:
            return bytes(self.codes).lower()
        return self.token.encode().lower()


TOKENS = TypeAdapter(list[Token])


class Message(BaseModel):
    """What the model wrote."""

    content: Any = None


class Choice(BaseModel):
    """A message, and how it came about."""

    message: Message | None = None
    finish_reason: Any = None
    logprobs: Any = None


class Completion(BaseModel):
    """The body of a reply."""

    choices: list[Choice]
    usage: Any = None

    @property
    def tokens(self) -> int:
        """How many were sent and received, if the server says."""
        if isinstance(self.usage, dict) and isinstance(self.usage.get("total_tokens"), int):
            return min(max(0, self.usage["total_tokens"]), MAX_TOKENS)
        return 0

    @property
    def was_still_thinking(self) -> bool:
        """Whether a model that reasons first ran out of tokens before it answered."""
        has_no_answer = not self._answer or self._answer.startswith(THINKING)
        return self._choice.finish_reason == "length" and has_no_answer

    def opinion(self, classes: Sequence[str]) -> Opinion:
        """Return the probability of each class, or nothing unless the reply is a class and no more."""
        written = _without_wrapping(self._answer)
        name = find_class(written, classes) or find_class(written.strip(WRAPPING), classes)
        if name is None:
            return {}
        try:
            tokens = TOKENS.validate_python(self._choice.logprobs["content"])
            chances = _chances(tokens, name, classes)
        except (ValidationError, ValueError, TypeError, KeyError):  # it gave none that can be used
            return {name: 1.0}
        total = sum(chances.values())
        if not total:
            return {name: 1.0}
        return {class_name: chance / total for class_name, chance in chances.items()}

    @property
    def _choice(self) -> Choice:
        """A filter may leave none, or one with no message."""
        return next(iter(self.choices), Choice())

    @property
    def _answer(self) -> str:
        message = self._choice.message
        if not (message and isinstance(message.content, str)):
            return ""
        return as_text(message.content).rpartition(END_OF_THINKING)[2].strip()


def _without_wrapping(answer: str) -> str:
    """Return the answer in the JSON that was asked for. A server that ignores the constraint may give it bare."""
    answer = FENCE.sub("", answer).strip()
    try:
        return str(json.loads(answer)[ANSWER])
    except (ValueError, TypeError, KeyError, RecursionError):
        return answer


def _chances(tokens: Sequence[Token], chosen: str, classes: Sequence[str]) -> Opinion:
    """Follow the chosen name token by token. Each token that was passed over counts for the classes that it starts.

    A class that is not among the tokens that the server lists gets a probability of 0.
    """
    reply = b"".join(token.spelling for token in tokens)
    start = _start_of(chosen, reply)
    chances = dict.fromkeys(classes, 0.0)
    chance_so_far = 1.0
    end = 0
    for token in tokens:
        written = reply[start:end]
        end += len(token.spelling)
        if end <= start:
            continue
        for other in token.top_logprobs or ():
            if other.token == token.token and other.codes == token.codes:
                continue
            names = _classes_starting(written + other.spelling, classes)
            for name in names:
                chances[name] += chance_so_far * math.exp(other.logprob) / len(names)
        chance_so_far *= math.exp(token.logprob)
        if len(_classes_starting(reply[start:end], classes)) <= 1:
            break
    chances[chosen] += chance_so_far
    return chances


def _start_of(name: str, reply: bytes) -> int:
    """Return where the reply ends on a name, and not where a model's reasoning has it."""
    return reply.rindex(name.encode().lower())


def _classes_starting(written: bytes, classes: Sequence[str]) -> list[str]:
    written = written.lstrip(WRAPPING.encode())
    if not written:
        return []
    whole = written.rstrip(WRAPPING.encode())
    has_ended = whole != written.rstrip(b" ")
    if has_ended:
        return [name for name in classes if name.encode().lower() == whole]
    return [name for name in classes if name.encode().lower().startswith(written)]

"""WhatsApp's exported chats, which are lines of text and not a table."""

import re
from collections.abc import Iterator

from rumorsift_core.tables.sheet import Row, Sheet
from rumorsift_core.tables.text import File

_TIME = r"\d{1,4}[-./] ?\d{1,2}[-./] ?\d{1,4}\.?,?\s(?:\w{1,4}\s?)??\d{1,2}[:.]\d\d(?:[:.]\d\d)?(?:\s?[^\d\]-]{1,7}?)??"
_MARKS = "\u200e\u200f\u202a\u202c\u2068\u2069"  # invisible, for the direction of writing
# A notice may quote a subject that has a colon, so a sender's quotation marks must close before one.
_SENDER = r"(?:[^:\"\u201c\u201e\n]|[\"\u201c\u201e][^:\"\u201c\u201d\n]{0,40}[\"\u201c\u201d]){1,80}"
_FILE = r"\S+\.(?i:jpe?g|png|webp|gif|mp[34]|3gp|mov|opus|ogg|m4a|aac|pdf|vcf|docx?|xlsx?|pptx?|txt|csv|zip|apk)"
MESSAGE = re.compile(rf"[{_MARKS}]*(?:\[({_TIME})\]|({_TIME}) [-\u2013]) (?:({_SENDER}):(?: |$))?")
# The phone's own words, in any language: an iPhone starts them with a mark, as it does a mention, and Android puts
# them in brackets.
PLACEHOLDER = re.compile(
    rf"\A\u200e(?!@).*|\u200e(<[^<>\n]*>|\w+ \w+)$|\A<[^<>\n]*>$|<This message was edited>\Z|\A{_FILE} \([^()\n]*\)$"
    r"|\A(null|This message was deleted|You deleted this message)\Z|\u200e(?=@)|[\u2068\u2069]",
    re.MULTILINE,
)


def is_chat(first_line: str) -> bool:
    """Return whether a file that starts so is a chat."""
    return bool(MESSAGE.match(first_line))


def open_chat(file: File) -> Sheet:
    """Read a chat. A notice, which has no sender, and a bare picture have no text."""
    return Sheet(str(file), "a WhatsApp chat", ["time", "author", "text"], file.undamaged(_rows(file)))


def _rows(file: File) -> Iterator[Row]:
    """Yield a row for each message, which runs until the next one starts."""
    heading = None
    first_line = 0
    lines: list[str] = []
    for number, line in enumerate(file.lines(), start=1):
        next_heading = MESSAGE.match(line)
        if next_heading:
            if heading:
                yield first_line, _cells(heading, lines)
            heading = next_heading
            first_line = number
            lines = [line[heading.end() :]]
        elif heading:
            lines.append(line)
    if heading:
        yield first_line, _cells(heading, lines)


def _cells(heading: re.Match[str], lines: list[str]) -> list[str]:
    """Return a message's time, author and text."""
    iphone_time, android_time, sender = heading.groups()
    time = iphone_time or android_time
    if not sender:
        return [time, "", ""]
    author = sender.strip(f"~ \u202f{_MARKS}")
    text = "".join(lines).replace("\r", "\n").strip()
    return [time, author, PLACEHOLDER.sub("", text).strip()]

"""From HTML to plain text."""

import html
import re
from html.parser import HTMLParser

PARAGRAPHS = {"p", "blockquote", "pre", "ul", "ol", "table", "figure", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
LINES = {"br", "div", "li", "tr", "td", "th", "dt", "dd", "figcaption", "section", "article"}
UNSEEN = {"script", "style"}


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_seen = True

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_seen = tag not in UNSEEN
        if tag in PARAGRAPHS:
            self.pieces.append("\n\n")
        elif tag in LINES:
            self.pieces.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_seen = True
        if tag in PARAGRAPHS:
            self.pieces.append("\n\n")
        elif tag == "div":
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self._is_seen:
            self.pieces.append(data)


def without_markup(markup: str) -> str:
    """Return the words that a browser would show."""
    parser = _Text()
    parser.feed(markup.replace("<![", "<!"))  # the parser raises on a marked section that it does not know
    text = "".join(parser.pieces)
    # What is left starts with a "<" that never closes. Closing the parser would take quadratic time on many of those.
    if not parser.cdata_elem:
        text += html.unescape(parser.rawdata)
    return tidy(text)


def tidy(text: str) -> str:
    """Return a text with single spaces, at most one blank line together, and nothing that UTF-8 cannot hold."""
    text = re.sub("[\0\ud800-\udfff]", "\ufffd", text)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

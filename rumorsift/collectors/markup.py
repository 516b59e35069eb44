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
        self.pieces, self._is_seen = list[str](), True

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_seen = tag not in UNSEEN
        self.pieces.append("\n\n" if tag in PARAGRAPHS else "\n" if tag in LINES else "")

    def handle_endtag(self, tag: str) -> None:
        self._is_seen = True
        self.pieces.append("\n\n" if tag in PARAGRAPHS else "\n" if tag == "div" else "")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data if self._is_seen else "")


def without_markup(markup: str) -> str:
    """Return the words that a browser would show."""
    parser = _Text()
    parser.feed(markup.replace("<![", "<!"))  # the parser raises on a marked section that it does not know
    # What is left starts with a "<" that never closes. Closing the parser would take quadratic time on many of those.
    rest = "" if parser.cdata_elem else html.unescape(parser.rawdata)
    return tidy("".join(parser.pieces) + rest)


def tidy(text: str) -> str:
    """Return a text with single spaces, at most one blank line together, and nothing that UTF-8 cannot hold."""
    lines = (" ".join(line.split()) for line in re.sub("[\0\ud800-\udfff]", "\ufffd", text).splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

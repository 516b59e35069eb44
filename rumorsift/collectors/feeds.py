"""RSS and Atom. Run as a program, it reads one feed from standard input."""

import faulthandler
import io
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any
from xml.sax import SAXException

import feedparser

from rumorsift.collectors.markup import without_markup
from rumorsift.collectors.posts import Page, Post, SourceError

SMALL, MAX_SECONDS = 2**14, 60
SURROGATES = re.compile(rb"(?:&#(?:xd[89a-f][0-9a-f]{2}|5[5-7][0-9]{3});)++", re.IGNORECASE)
ROOT = re.compile(rb"<(?:\w{1,20}:)?(?:rss|feed|RDF)[\s/>]")
ROOT_END = re.compile(rb"</(?:\w{1,20}:)?(?:rss|feed|RDF)\s*+>")
ENTRY_END = re.compile(rb"</(?:\w{1,20}:)?(?:item|entry)\s*+>")
EMAIL_AND_NAME = re.compile(r"^[^\s@]++@\S++ \((.+)\)$")
# The feeds of Mastodon and Bluesky name an author only in the post's address.
MASTODON_POST = re.compile(r"https?://([^/]+)/(?:@|users/)([^/@]+)/(?:statuses/)?\d+")
BLUESKY_POST = re.compile(r"https://bsky\.app/profile/([^/]+)/post/\w+")


def read_feed(body: bytes, charset: str) -> Page:
    """Return a feed's posts. Odd markup can take feedparser hours, so a large feed has a process that can end."""
    if len(body) <= SMALL:
        return _page(body, charset)
    command = [sys.executable, "-P", "-m", __name__, charset, str(MAX_SECONDS)]
    ran = subprocess.run(command, input=body, capture_output=True, check=False)
    if ran.returncode:
        reason = f"it takes over {MAX_SECONDS} seconds" if ran.stderr.startswith(b"Timeout") else "the parser failed"
        raise SourceError(f"its feed cannot be read: {reason}")
    fault, posts, older = json.loads(ran.stdout)
    if fault:
        raise SourceError(fault)
    return Page([Post(*post) for post in posts], older)


def _main(charset: str, seconds: str) -> None:
    faulthandler.dump_traceback_later(float(seconds), exit=True)  # even if the collector has been killed
    try:
        print(json.dumps(["", *_page(sys.stdin.buffer.read(), charset)]))
    except SourceError as error:
        print(json.dumps([str(error), [], ""]))


def _page(body: bytes, charset: str) -> Page:
    parsed = _parse_whole_feed(body, charset)
    links = {link.get("rel"): link.get("href", "") for link in parsed.feed.get("links", [])}
    posts = [_post(entry, parsed.feed, parsed.version.startswith("atom")) for entry in parsed.entries]
    return Page(posts, links.get("next") or links.get("prev-archive", ""))


def _parse_whole_feed(body: bytes, charset: str) -> Any:
    """Forgive the faults that many feeds always have, such as a bare ampersand, but none that loses a post."""
    markup = body.replace(b"\0", b"")  # so that UTF-16 matches too
    if not (root := ROOT.search(markup, 0, 2**13)):
        raise SourceError("its answer is not an RSS or Atom feed: give the address of the feed, not of a page")
    if b"<!ENTITY" in markup[: root.start()]:
        raise SourceError("its feed defines XML entities, which can unpack to any size")
    # Anything but a file object, even bytes, feedparser would try to open as a path.
    parsed = feedparser.parse(
        io.BytesIO(SURROGATES.sub(_as_characters, body)),
        response_headers={"content-type": "application/xml" + (f"; charset={charset}" if charset else "")},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not parsed.version:
        raise SourceError("its answer is not an RSS or Atom feed")
    is_whole = ROOT_END.search(markup) and len(ENTRY_END.findall(markup)) == len(parsed.entries)
    if isinstance(parsed.get("bozo_exception"), SAXException) and not is_whole:
        raise SourceError("its feed is cut short or damaged")
    return parsed


def _as_characters(references: re.Match[bytes]) -> bytes:
    """Some servers write an emoji as its two halves in UTF-16, which feedparser raises on."""
    numbers = [int(own[1:], 16) if own[:1] in b"xX" else int(own) for own in re.findall(rb"#(\w+)", references[0])]
    halves = b"".join(number.to_bytes(2) for number in numbers)
    return halves.decode("utf-16-be", "replace").encode("ascii", "xmlcharrefreplace")


def _post(entry: Any, feed: Any, is_atom: bool) -> Post:
    id_, url = entry.get("id", ""), entry.get("link", "")
    if url == id_ and not ("://" in url or entry.get("links")):  # feedparser takes any guid for a link
        url = ""
    if not id_ and url == feed.get("link"):  # a link to the site tells no post from another
        url = ""
    # In RSS, feedparser lists a picture's description as content that is not HTML.
    contents = [own for own in entry.get("content", []) if is_atom or "html" in own["type"]]
    bodies = [entry.get("summary_detail"), *contents] if "summary_detail" in entry else entry.get("content", [None])
    title, body = _text(entry.get("title_detail")), max(map(_text, bodies), key=len)
    if id_.startswith("at://"):  # Bluesky writes plain text where RSS has HTML
        body = entry.get("summary", "")
    # A bridge makes a title of the first words.
    repeats = " ".join(title.rstrip(".…").split()) in " ".join(body.split())
    if is_atom:
        author = (entry.get("author_detail") or feed.get("author_detail", {})).get("name", "")
    else:
        author = EMAIL_AND_NAME.sub(r"\1", entry.get("author", ""))
    time = entry.get("published") or dict.get(entry, "updated", "")  # its own get warns
    return Post(
        id_, body if body and repeats else f"{title}\n\n{body}", time, without_markup(author) or _author_in(url), url
    )


def _text(content: Mapping[str, str] | None) -> str:
    if content and "html" in content["type"]:
        return without_markup(content["value"])
    return content["value"] if content and content["type"].startswith("text/") else ""


def _author_in(url: str) -> str:
    if found := MASTODON_POST.fullmatch(url):
        return f"{found[2]}@{found[1]}"
    return found[1] if (found := BLUESKY_POST.fullmatch(url)) else ""


if __name__ == "__main__":
    _main(*sys.argv[1:])

"""Polling sources, each at its own pace, and reading back through their older pages."""

import asyncio
import logging
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from httpx2 import URL, AsyncClient

from rumorsift.collectors.fetching import client_for, fetch
from rumorsift.collectors.outputs import Output
from rumorsift.collectors.posts import BusyError, GoneError, Page, SourceError, digest
from rumorsift.collectors.repeats import new_posts, note_shared
from rumorsift.collectors.sources import Source
from rumorsift.console import one_line
from rumorsift.store.collected import Gap, Progress

FIRST_PAGES, MAX_PAGES = 100, 1000
MAX_BACK_OFF = 3600
T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """How to collect.

    Attributes:
        keywords: A post is kept if its text has any of these, or if there are none.
        interval: The seconds between a source's polls.
        timeout: The seconds that one answer may take.
        once: Whether to poll each source once, and then stop.
    """

    keywords: Sequence[str]
    interval: float
    timeout: float
    once: bool


class Writer(ThreadPoolExecutor):
    """The one thread that has the output, so that a slow disk or pipe uses up no request's time."""

    _fault: Exception | None = None

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        def unless_failed() -> T:
            if self._fault:  # the files may be ahead of the record, which catches up only when it is opened
                raise self._fault
            try:
                return function(*arguments)
            except Exception as error:
                self._fault = error
                raise

        return await asyncio.wrap_future(self.submit(unless_failed))


def collect_from(sources: Sequence[Source], output: Output, plan: Plan) -> int:
    """Follow the sources until stopped, or poll each once. Return how many could not be read to the end."""

    async def follow_all(writer: Writer) -> list[bool]:
        return await asyncio.gather(*(Collector(source, output, plan, writer).follow() for source in sources))

    with Writer(max_workers=1) as writer:
        return asyncio.run(follow_all(writer)).count(False)


class Collector:
    """Follows one source. A page's posts are written first, and then one transaction says that the page is done."""

    progress: Progress

    def __init__(self, source: Source, output: Output, plan: Plan, writer: Writer) -> None:
        self.source, self.address, self.plan, self._writer = source, source.address, plan, writer
        self.record, self._write = output
        self.keywords = sorted({_folded(keyword) for keyword in plan.keywords})
        self._failures, self._counts = 0, Counter[str]()

    async def follow(self) -> bool:
        """Poll until stopped. If the plan is to poll once, return whether all went well."""
        self.progress = await self._writer.run(self.record.progress, self.address.key)
        if self.progress.keywords != self.keywords:  # posts that were passed over may be wanted now
            self.progress = Progress(self.keywords, not_before=self.progress.not_before)
        while True:
            fault = await self._try_to_poll()
            if +self._counts or (self.plan.once and not fault):
                left_out = f", and {count:,} with no text left out" if (count := self._counts["empty"]) else ""
                self._say(f"{self._counts['new']:,} new posts{left_out}.")
            self._counts.clear()
            pause = min(self.plan.interval * 2**self._failures, max(self.plan.interval, MAX_BACK_OFF))
            wait = self.progress.not_before - time.time()
            if fault:
                asked = f" Its server asks for a wait of {wait:,.0f} more seconds." if wait > 0 else ""
                self._say(f"{fault}.{asked}")
            if self.plan.once:
                return not fault
            await asyncio.sleep(max(pause, wait))

    async def _try_to_poll(self) -> str:
        """Poll, and return what went wrong, if anything did."""
        if time.time() < self.progress.not_before:
            return "it was not read this time"
        try:
            async with client_for(self.address, self.source.accept) as client:
                await self._poll(client)
        except SourceError as error:
            self._failures = min(self._failures + 1, 32)
            if isinstance(error, BusyError):
                self.progress.not_before = time.time() + error.seconds
            await self._writer.run(self.record.set_progress, self.address.key, self.progress)
            return str(error)
        return ""

    async def _poll(self, client: AsyncClient) -> None:
        address, progress, timeout = self.address, self.progress, self.plan.timeout
        if answer := await fetch(client, address, address.url, progress.conditions, timeout):
            page = await asyncio.to_thread(self.source.read, answer)
            progress.conditions, progress.polls = answer.conditions, progress.polls + 1
            start = Gap("", progress.polls, FIRST_PAGES if progress.polls == 1 else MAX_PAGES)
            self._failures = 0  # an older page that keeps failing must not hold the new posts back
            await self._writer.run(self._keep, page, answer.url, start)
        self._failures, visits = 0, Counter[tuple[int, str]]()
        while progress.gaps:
            gap, began = progress.gaps.pop(0), time.monotonic()
            try:
                answer = await fetch(client, address, address.reveal(gap.page), {}, timeout)
                assert answer  # only a condition gives none
                await asyncio.sleep(time.monotonic() - began)  # the server rests for as long as it worked
                page = await asyncio.to_thread(self.source.read, answer)
            except GoneError as error:
                raise GoneError(f"its older posts cannot be collected, since {error}") from None
            except SourceError:
                progress.gaps.append(gap)
                raise
            # New posts can push a page's posts onto the next. The third time, its links go round in a circle.
            visits[visit := (gap.poll, digest(page.posts))] += 1
            await self._writer.run(self._keep, page._replace(older="") if visits[visit] > 2 else page, answer.url, gap)

    def _keep(self, page: Page, url: URL, gap: Gap) -> None:
        """Write a page's new posts, and note the next page if the gap goes on."""
        record, key = self.record, self.address.key
        with record.transaction():
            entries = [digest(key, self.keywords, post.url or post.id, post.text) for post in page.posts]
            is_known = [record.first_seen(entry, gap.poll) < gap.poll for entry in entries]
            note_shared(page.posts, record)
            wanted = [post for post in reversed(page.posts) if self._is_wanted(post.text)]
            if new := list(new_posts(sorted(wanted, key=lambda post: post.time), record)):
                self._write(new)
            empty = sum(not (post.text or known) for post, known in zip(page.posts, is_known, strict=True))
            self._counts.update(new=len(new), empty=empty)

            if not page.older and not gap.page and gap.poll > 1 and is_known and not any(is_known):
                self._say("all its posts are new, and it has no older page, so some may have been missed.")
            # One known post proves little, since it may be pinned or have moved up.
            if page.older and not all(is_known[len(is_known) // 2 :]):
                self._add_gap(page.older, url, gap)
            record.set_progress(key, self.progress)

    def _add_gap(self, link: str, url: URL, gap: Gap) -> None:
        try:
            older = self.address.conceal(self.address.follow(url, link))
        except GoneError as error:
            return self._say(f"its older posts cannot be collected, since {error}.")
        if gap.pages_left <= 1:
            return self._say(
                f"its posts are not collected further back than {FIRST_PAGES if gap.poll == 1 else MAX_PAGES:,} pages."
            )
        gaps = [Gap(older, gap.poll, gap.pages_left - 1), *self.progress.gaps]
        furthest = min((own for own in gaps if own.page == older), key=lambda own: own.poll)
        self.progress.gaps = [furthest, *(own for own in gaps if own.page != older)]

    def _is_wanted(self, text: str) -> bool:
        return bool(text) and (not self.keywords or any(map(_folded(text).__contains__, self.keywords)))

    def _say(self, message: str) -> None:
        log.info(one_line(f"{self.address.name}: {message}"))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

"""A large model as an adviser."""

import re
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from tqdm.auto import tqdm

from rumorsift.learner.advising import Adviser, Reply
from rumorsift.oracles.llm.address import Address
from rumorsift.oracles.llm.connection import Connection, ServerError
from rumorsift.oracles.llm.meanings import meanings_for, read_meanings
from rumorsift.oracles.llm.prompt import MAX_CHARACTERS, Prompt
from rumorsift.oracles.llm.server import Server
from rumorsift.oracles.llm.threads import side_by_side
from rumorsift_core.errors import require
from rumorsift_core.options import option
from rumorsift_core.reply_cache import ReplyCache, key_of

MAX_FAILURES = 100
"""A server that fails on this many posts in a row is taken to be down, though it answers a trial."""
MAX_USELESS = 30
"""A model whose first replies are this many that name no class is asked no more."""
NAME_PREFIX = "llm_"


class LLM(Adviser):
    """A large model on any OpenAI-compatible server. It can be a learner's ``adviser``, or a study's ``oracle``.

    A key is read from the variable ``RUMORSIFT_LLM_KEY``. Replies are cached, so no post is paid for twice.

    Args:
        url: The server's address, such as ``http://localhost:11434/v1``. It is never stored. With None, nothing is
            sent, and only the cached replies serve.
        model: The model's name on that server.
        question: What to ask about each post.
        classes: What each class means. By default, the model is told only the names of the run's classes.
        budget: How many of a run's posts it may be asked about. By default, all of them.
        parallel: How many requests may be under way at once.
        timeout: The seconds to wait for a reply.

    Attributes:
        name: What its advice is saved under. It changes with the model, the question and the meanings.
    """

    def __init__(
        self,
        url: str | None,
        model: str,
        question: str,
        classes: Mapping[str, str] | Sequence[str] | str | None = None,
        budget: int | None = None,
        *,
        parallel: int = 4,
        timeout: float = 120,
    ) -> None:
        require(isinstance(model, str) and model.strip(), f"Name the LLM's model as {option('llm.model')}")
        require(
            isinstance(question, str) and question.strip(), f"Give the LLM its question as {option('llm.question')}"
        )
        is_count = isinstance(budget, int) and budget >= 1
        require(budget is None or is_count, f"{option('llm.budget')} must be a number of posts, not {budget}")
        require(parallel >= 1 and timeout > 0, "An LLM's parallel and timeout must be above 0")
        self.address = None
        if url is not None:
            self.address = Address(url)
        self.model = model.strip()
        self.question = question.strip()
        self.classes = read_meanings(classes)
        self.budget = budget
        self.parallel = parallel
        self.timeout = timeout
        self.name = self._name()
        self._server: Server | None = None
        self._refusals = 0
        self._has_advised = False

    def __repr__(self) -> str:
        return f"<LLM {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_server": None}  # a connection belongs to its process, and holds the key

    @property
    def settings(self) -> dict[str, Any]:
        """What a run records of it."""
        return {"model": self.model, "question": self.question, "classes": self.classes or None, "budget": self.budget}

    @property
    def calls(self) -> int:
        """How many requests it has sent, including those that failed."""
        if self._server is None:
            return 0
        return self._server.calls

    @property
    def tokens(self) -> int:
        """How many tokens the server has counted for those requests."""
        if self._server is None:
            return 0
        return self._server.tokens

    @property
    def usage(self) -> str:
        usage = f"Calls to {self.model}: {self.calls:,}. Tokens: {self.tokens:,}."
        if self._refusals:
            usage += f" Replies that were no class: {self._refusals:,}."
        return usage

    def begin(self, classes: Sequence[str], count: int, say: Callable[[str], None]) -> None:
        meanings_for(classes, self.classes)
        if self.address is None:
            return
        if not count:
            say(f"No more posts are due to go to {self.address.in_words}.")
            return
        posts = f"Up to {count:,} posts"
        if count == 1:
            posts = "Up to 1 post"
        say(f"{posts} will go to {self.address.in_words}, for {self.model} to answer as {self.name}.")

    def replies(self, texts: Mapping[str, str], classes: Sequence[str]) -> Generator[Reply, None, None]:
        prompt = Prompt(self.question, meanings_for(classes, self.classes))
        cache = ReplyCache()
        unknown = {}
        for post, text in texts.items():
            opinion = cache.get(self._key(prompt, text))
            if opinion is None:
                unknown[post] = text
            else:
                self._has_advised |= bool(opinion)
                yield Reply(post, opinion)
        if unknown:
            yield from self._new_replies(unknown, prompt, cache)

    def _new_replies(self, texts: Mapping[str, str], prompt: Prompt, cache: ReplyCache) -> Generator[Reply, None, None]:
        self._require_some_use()
        server = self._connect(len(texts))

        def ask(post: str, stop: threading.Event) -> Reply | None:
            key = self._key(prompt, texts[post])
            with cache.reserved(key):
                opinion = cache.get(key)  # another run may have asked meanwhile
                if opinion is not None:
                    return Reply(post, opinion)
                opinion, tokens = server.ask(prompt, texts[post], stop)
                if opinion is None:
                    return None
                cache.put(key, opinion, texts[post])
            return Reply(post, opinion, tokens)

        failures = 0
        bar = tqdm(total=len(texts), desc=f"Asking {self.name}", unit="post", leave=False, disable=None, delay=1)
        with bar, closing(side_by_side(ask, list(texts), self.parallel)) as replies:
            for reply in replies:
                bar.set_postfix_str(f"{self.calls:,} calls, {self.tokens:,} tokens", refresh=False)
                bar.update()
                if reply is None:
                    failures += 1
                    if failures == MAX_FAILURES:
                        raise ServerError(f"The LLM's server has failed on {failures} posts in a row")
                else:
                    failures = 0
                    if reply.opinion:
                        self._has_advised = True
                    else:
                        self._refusals += 1
                    yield reply
                    self._require_some_use()

    def _require_some_use(self) -> None:
        if self._refusals >= MAX_USELESS and not self._has_advised:
            raise ServerError(
                f"None of the first {self._refusals} replies of {self.model} was the name of a class, so it is asked "
                "no more. Try another model, or a question that those names answer"
            )

    def _connect(self, count: int) -> Server:
        if self.address is None:
            raise ServerError(
                f"This run needs replies of {self.model} that are not in the cache ({count:,}), and a folder never "
                f"keeps an address: name the server as {option('llm.url')}"
            )
        if self._server is None:
            self._server = Server(Connection(self.address, self.timeout), self.model)
        return self._server

    def _key(self, prompt: Prompt, text: str) -> str:
        return key_of(self.model, prompt.question, prompt.meanings, text[:MAX_CHARACTERS])

    def _name(self) -> str:
        meanings = {name: meaning for name, meaning in self.classes.items() if meaning}
        checksum = key_of(self.model, self.question, meanings)[:6]
        short_name = re.split(r"[/\\]", self.model.rstrip("/\\"))[-1]
        short_name = re.sub(r"[\W_]+", "-", short_name)[:30].strip("-")
        return f"{NAME_PREFIX}{short_name}_{checksum}"

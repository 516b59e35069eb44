"""Single requests through the official client, which is kept from its own variables and its logs."""

import json
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from rumorsift.console import one_line
from rumorsift.oracles.llm.address import KEY, Address
from rumorsift.oracles.llm.completions import Completion
from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option

THREAD_NAME = "rumorsift-llm"
"""The name of the threads that send. What the libraries log from them, which has the address, is dropped."""
LIBRARIES = ("openai", "httpx", "httpcore")
REJECTIONS = (400, 403, 413, 415, 422, 501)
"""OpenAI answers 403 to a request for log-probabilities that a model does not give."""
CONNECT_SECONDS = 10
_environment_turn = threading.Lock()


class ServerError(InputError):
    """The LLM's server is down, or refuses the key or the model."""


class RejectedError(Exception):
    """The server will not take this request, because of either its options or its post."""


class PassingError(Exception):
    """The same request may succeed later.

    Attributes:
        tries: How often a request that fails in this way is worth sending.
        wait: The seconds that the server has asked for, if any.
    """

    def __init__(self, message: str, tries: int = 4, wait: float | None = None) -> None:
        super().__init__(message)
        self.tries = tries
        self.wait = wait


class Connection:
    """Threads may share it."""

    def __init__(self, address: Address, timeout: float) -> None:
        key = os.environ.get(KEY, "").strip()
        require(key.isascii() and key.isprintable(), f"{KEY} has characters that no key has")
        self._secrets = [secret for secret in (key, *address.parts) if secret]
        # A redirect, or a proxy in front of a local server, would take the posts to a host that nobody named.
        http_client = httpx2.Client(follow_redirects=False, trust_env=not address.is_local)
        with _without_openai_variables():
            import openai  # here, since it is slow to import and most runs have no LLM

            self._client = openai.OpenAI(
                api_key=key or "none",  # the client needs one, though a local server does not
                base_url=address.base,
                default_query=address.query,
                timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
                max_retries=0,
                http_client=http_client,
            )
            self._create = self._client.chat.completions.with_raw_response.create
        for name in list(logging.root.manager.loggerDict):
            if name.startswith(LIBRARIES):
                logging.getLogger(name).addFilter(_is_from_elsewhere)

    def send(self, request: Mapping[str, Any]) -> Completion:
        """Return the reply to one request. No error that it raises holds the key or the address."""
        import openai

        failure: Exception
        try:
            return Completion.model_validate(json.loads(self._create(**request).content))  # it allows half an emoji
        except openai.APIStatusError as error:
            failure = self._failure(error.response, request["model"])
        except openai.APITimeoutError:
            failure = PassingError("it does not answer in time", tries=2)
        except (openai.APIConnectionError, httpx2.HTTPError):
            failure = PassingError("it cannot be reached")
        except (ValueError, RecursionError):
            failure = PassingError("what it sends is not a chat completion")
        raise failure  # out here, so that the library's error is not attached to it

    def _failure(self, response: httpx2.Response, model: str) -> Exception:
        status = response.status_code
        if status < 400:
            return ServerError(
                f"The LLM's server redirects, which posts never follow: give the final address as {option('llm.url')}"
            )
        if status == 401:  # its message may quote a part of the key
            return ServerError(f"The LLM's server refuses the key: set {KEY} to one that it takes")
        if status == 402 or (status == 429 and "insufficient_quota" in response.text):
            return ServerError("The LLM's server says that the account has no credit left")
        if status in REJECTIONS:
            return RejectedError(f"status {status}, {self._message(response)}")
        if status == 429:
            return PassingError("it keeps limiting the requests", tries=8, wait=_retry_after(response.headers))
        if status >= 500 or status in (408, 409):
            return PassingError(f"it answers with status {status}", wait=_retry_after(response.headers))
        return ServerError(
            f"The LLM's server has no model {model} at that address (status {status}): "
            f"check {option('llm.model')}, and {option('llm.url')}, which usually ends in /v1"
        )

    def _message(self, response: httpx2.Response) -> str:
        """Return a server's reason, which each kind of server keeps under other names."""
        reason: Any = response.text
        with suppress(ValueError):
            reason = response.json()
        for name in ("error", "detail", "message"):
            if isinstance(reason, dict):
                reason = reason.get(name, reason)
        message = str(reason)
        for secret in self._secrets:
            message = message.replace(secret, "…")
        return one_line(message)[:200]


def _retry_after(headers: httpx2.Headers) -> float | None:
    """Return the seconds to wait, which a server gives as a number or as a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """The client reads them when it is imported or made, and no argument turns off those for headers and logging."""
    with _environment_turn:
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
        try:
            yield
        finally:
            os.environ.update(hidden)

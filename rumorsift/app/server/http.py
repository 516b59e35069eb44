"""The page's HTTP server, closed to every other site and account."""

import socket
import sys
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse

from rumorsift.app.server.address import LOOPBACK, PublicAddress
from rumorsift.app.server.claim_list import ClaimList
from rumorsift.app.server.editing.base import ConflictError
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.limits import BODIES, MESSAGE
from rumorsift.app.server.links import Links
from rumorsift.app.server.lists import Lists
from rumorsift.app.server.routes.adding import adding_routes
from rumorsift.app.server.routes.changes import change_routes
from rumorsift.app.server.routes.claims import claim_routes
from rumorsift.app.server.routes.files import file_routes
from rumorsift.app.server.routes.forgetting import forgetting_routes
from rumorsift.app.server.routes.lists import list_routes
from rumorsift.console import one_line
from rumorsift_core.database import BusyError
from rumorsift_core.errors import InputError

SWITCH_SECONDS = 0.0005
"""An answer gives up the interpreter at each call of SQLite, and would wait 5 ms each time while posts are read."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",  # never the path, which has the secret
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
NO_LINK = "Open the whole address that 'lightning label' printed: this one lacks its secret, or has been withdrawn."


def refusal(request: Request, public: PublicAddress | None) -> str | None:
    """Say why a request cannot be the page's own. Any port will do, as it may come through an SSH tunnel."""
    headers = request.headers
    host = headers.get("host", "")
    origins: set[str | None] = {None}
    if public:
        origins.add(public.origin)
    # Another name for this machine is how a site would get around the browser's own checks.
    if host.partition(":")[0] in (LOOPBACK, "localhost"):
        origins.add(f"http://{host}")
    elif f"https://{host.lower()}" not in origins:
        return "This page answers only at its own address"

    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    _, within_page = _parts_of_path(request)
    if headers.get("origin") not in origins or (is_foreign and within_page):
        return "Other sites may not use this page"
    if request.method == "POST":
        return _refusal_of_body(request)
    return None


def make_app(labelling: Labelling, links: Links, public: PublicAddress | None = None) -> FastAPI:
    """Return the application for one table, all of it under ``/<secret>/``. Each error is one line of text."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    lists = Lists(labelling)
    claim_list = ClaimList(labelling.run.folder.path)
    for routes in (
        change_routes(labelling),
        list_routes(labelling, lists, claim_list),
        claim_routes(labelling, lists, claim_list),
        adding_routes(labelling),
        forgetting_routes(labelling),
        file_routes(labelling, claim_list),  # last, since it takes any other path
    ):
        app.include_router(routes, prefix="/{secret}")

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        secret, _ = _parts_of_path(request)
        request.state.who = links.person(secret)
        reason: str | None = NO_LINK
        if request.state.who:
            reason = refusal(request, public)
        if reason:
            response: Response = PlainTextResponse(reason, 403)
        else:
            response = await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return PlainTextResponse(one_line(error), 400)

    @app.exception_handler(ConflictError)
    def conflict(request: Request, error: ConflictError) -> Response:
        return PlainTextResponse(one_line(error), 409)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return PlainTextResponse("The request is malformed", 400)

    @app.exception_handler(OSError)
    def fault_of_a_file(request: Request, error: OSError) -> Response:
        lost = "That could not be done"
        if request.url.path.endswith("/answer"):
            lost = "That answer was not saved"
        if isinstance(error, BusyError):
            # Not 503, which the page takes for a proxy's word that the server is down.
            return PlainTextResponse(f"{lost}: another program is holding the run's ledger. Try again.", 423)
        return PlainTextResponse(f"{lost}: {one_line(error)}. If the disk is full, make room and try again.", 507)

    return app


def serve(labelling: Labelling, links: Links, public: PublicAddress | None, listener: socket.socket) -> None:
    """Answer requests until Ctrl+C, or until the worker refuses its settings, which is an ``InputError``."""
    worker = labelling.worker

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or worker.refusal is not None

    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for its last packet
    sys.setswitchinterval(SWITCH_SECONDS)
    app = make_app(labelling, links, public)
    Server(uvicorn.Config(app, log_level="error", server_header=False, timeout_graceful_shutdown=1)).run([listener])
    if worker.refusal is not None:
        raise InputError(worker.refusal)


def _parts_of_path(request: Request) -> tuple[str, str]:
    """Return the secret, and all that follows it."""
    secret, _, rest = request.scope["path"].removeprefix("/").partition("/")
    return secret, rest


def _refusal_of_body(request: Request) -> str | None:
    """Go by the headers alone, so that none of a refused body is read."""
    _, within_page = _parts_of_path(request)
    body = BODIES.get(within_page, MESSAGE)
    length = request.headers.get("content-length", "")
    if request.headers.get("content-type") != body.content_type or not length.isdecimal():
        return f"Only {body.content_type} of a stated length is taken"
    if int(length) > body.max_bytes:
        return body.refusal
    return None

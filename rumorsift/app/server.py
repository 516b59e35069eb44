"""The page's HTTP server, closed to every other site and account."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse

from rumorsift.app.address import LOOPBACK, PublicAddress
from rumorsift.app.editing.base import ConflictError
from rumorsift.app.labelling import Labelling
from rumorsift.app.links import Links
from rumorsift.app.routes import change_routes, file_routes, list_routes
from rumorsift.console import one_line
from rumorsift_core.errors import InputError

MAX_BODY_BYTES = 2**24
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
    host, origins = headers.get("host", ""), {None, public and public.origin}
    # Another name for this machine is how a site would get around the browser's own checks.
    if host.partition(":")[0] in (LOOPBACK, "localhost"):
        origins.add(f"http://{host}")
    elif not (public and f"https://{host.lower()}" == public.origin):
        return "This page answers only at its own address"
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if headers.get("origin") not in origins or (foreign and request.scope["path"][1:].partition("/")[2]):
        return "Other sites may not use this page"
    if request.method == "POST":
        length = headers.get("content-length", "")
        if headers.get("content-type") != "application/json" or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return "Only a short JSON message is taken"
    return None


def make_app(labelling: Labelling, links: Links, public: PublicAddress | None = None) -> FastAPI:
    """Return the application for one table, all of it under ``/<secret>/``. Each error is one line of text."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for routes in (change_routes, list_routes, file_routes):
        app.include_router(routes(labelling), prefix="/{secret}")

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        request.state.who = links.person(request.scope["path"][1:].partition("/")[0])
        reason = refusal(request, public) if request.state.who else NO_LINK
        response = PlainTextResponse(reason, 403) if reason else await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return PlainTextResponse(one_line(error), 409 if isinstance(error, ConflictError) else 400)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return PlainTextResponse("The request is malformed", 400)

    @app.exception_handler(OSError)
    def no_room(request: Request, error: OSError) -> Response:
        lost = "That answer was not saved" if request.url.path.endswith("/answer") else "That could not be done"
        return PlainTextResponse(f"{lost}: {one_line(error)}. If the disk is full, make room and try again.", 507)

    return app

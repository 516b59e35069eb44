"""The page's HTTP interface, closed to every other site and account."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from pydantic import BaseModel

from datamodules.errors import InputError, require
from rumorsift.app.address import LOOPBACK
from rumorsift.app.labelling import ConflictError, Labelling
from rumorsift.app.tabs import Change
from rumorsift.console import one_line
from rumorsift.store.download import CSV, WORKBOOK

MAX_BODY_BYTES = 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Not the system's types: Windows may call a script plain text, and a browser then refuses to run it.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in TYPES}
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PAGE_SIZE = 30
Count = Annotated[int, Query(ge=1, le=10**6)]


class FromTab(BaseModel):
    """A request from one of the browser's tabs."""

    tab: str


class NewAnswer(FromTab):
    """A post's answer, with the one that the tab believes it has, and the run that it believes it shows."""

    run: str
    id: str
    before: list[str]
    after: list[str]
    sought: bool = False


class Showing(FromTab):
    """The post that a tab asks about, and those in its lists."""

    post: str | None
    listed: list[str]


class Choice(BaseModel):
    """A class."""

    name: str


def refusal(request: Request, secret: str) -> str | None:
    """Say why a request cannot be the page's own. Any port will do, as it may come through an SSH tunnel."""
    headers = request.headers
    host = headers.get("host", "")
    given, _, path = request.scope["path"][1:].partition("/")
    if not secrets.compare_digest(given.encode(), secret.encode()):
        return "Open the whole address that 'lightning label' printed: this one lacks its secret."
    # Another name for this machine is how a site would get around the browser's own checks.
    if host.partition(":")[0] not in (LOOPBACK, "localhost"):
        return "This page answers only at its own address"
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (foreign and path):
        return "Other sites may not use this page"
    if request.method == "POST":
        length = headers.get("content-length", "")
        if headers.get("content-type") != "application/json" or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return "Only a short JSON message is taken"
    return None


def make_app(labelling: Labelling, secret: str) -> FastAPI:
    """Return the application for one table, all of it under ``/<secret>/``. Each error is one line of text."""
    app = FastAPI(openapi_url=None)
    app.include_router(_routes(labelling), prefix=f"/{secret}")

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        reason = refusal(request, secret)
        response = PlainTextResponse(reason, 403) if reason else await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return PlainTextResponse(str(error), 409 if isinstance(error, ConflictError) else 400)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return PlainTextResponse("The request is malformed", 400)

    @app.exception_handler(OSError)
    def no_room(request: Request, error: OSError) -> Response:
        lost = "That answer was not saved" if request.url.path.endswith("/answer") else "That could not be done"
        return PlainTextResponse(f"{lost}: {one_line(error)}. If the disk is full, make room and try again.", 507)

    return app


def _routes(labelling: Labelling) -> APIRouter:
    routes = APIRouter()

    @routes.post("/api/next")
    def next_post(request: FromTab) -> Any:
        with labelling.lock:
            return {"post": labelling.next_post(request.tab)}

    @routes.post("/api/answer")
    def answer(new: NewAnswer) -> Any:
        with labelling.lock:
            require(new.run == labelling.name, "This tab shows another table: reload it")
            labelling.answer(Change(new.tab, new.id, new.before, new.after, new.sought))
            return {} if new.sought or new.before else {"post": labelling.next_post(new.tab)}

    @routes.post("/api/undo")
    def undo(request: FromTab) -> Any:
        with labelling.lock:
            return {"post": labelling.undo(request.tab)}

    @routes.post("/api/showing")
    def showing(request: Showing) -> Any:
        with labelling.lock:
            keeps = request.post is None or labelling.tabs.keeps(request.tab, request.post)
            return {"keeps": keeps, "answers": labelling.answers(request.listed)}

    @routes.post("/api/leave")
    def leave(request: FromTab) -> Any:
        with labelling.lock:
            labelling.tabs.show(request.tab, None)
        return {}

    @routes.post("/api/positive")
    def positive(choice: Choice) -> Any:
        with labelling.lock:
            labelling.choose_positive(choice.name)
        return {}

    @routes.get("/api/status")
    def status() -> Any:
        with labelling.lock:
            return labelling.status()

    @routes.get("/api/history")
    def history(count: Count = PAGE_SIZE) -> Any:
        with labelling.lock:
            return labelling.history(count)

    @routes.get("/api/search")
    def search(words: Annotated[str, Query(max_length=200)], count: Count = PAGE_SIZE) -> Any:
        with labelling.lock:
            return labelling.search(words, count)

    @routes.get("/api/text")
    def text(id: str) -> Any:
        with labelling.lock:
            return {"text": labelling.text(id)}

    @routes.get("/scores.csv")
    def scores() -> Response:
        return FileResponse(labelling.download(CSV), media_type="text/csv", filename="scores.csv")

    @routes.get("/scores.xlsx")
    def workbook() -> Response:
        return FileResponse(labelling.download(WORKBOOK), media_type=EXCEL, filename="scores.xlsx")

    @routes.get("/{name:path}")
    def file(name: str) -> Response:
        if not (path := FILES.get(name or "index.html")):
            raise HTTPException(404)
        return FileResponse(path, media_type=TYPES[path.suffix])

    return routes

"""The page's HTTP interface, closed to every other site."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from datamodules.errors import InputError, require
from rumorsift.labelling.page.desk import PAGE_SIZE, ConflictError, Desk

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class FromTab(BaseModel):
    """A request from one of the browser's tabs."""

    tab: str


class Change(FromTab):
    """A new answer for a post, with the one that the tab believes it has, and the run that it believes it shows."""

    run: str
    id: str
    before: list[str]
    after: list[str]
    sought: bool = False


class Choice(BaseModel):
    """A class."""

    name: str


def refusal(request: Request) -> str | None:
    """Say why a request cannot be the page's own. Any port will do, as it may come through an SSH tunnel."""
    headers = request.headers
    host = headers.get("host", "")
    # Another name for this machine is how a site would get around the browser's own checks.
    if host.partition(":")[0] not in (LOOPBACK, "localhost"):
        return "This page answers only at its own address"
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (foreign and request.url.path != "/"):
        return "Other sites may not use this page"
    if request.method == "POST":
        length = headers.get("content-length", "")
        if headers.get("content-type") != "application/json" or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return "Only a short JSON message is taken"
    return None


def make_app(desk: Desk) -> FastAPI:
    """Return the application for one table."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        reason = refusal(request)
        response = JSONResponse({"error": reason}, 403) if reason else await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return JSONResponse({"error": str(error)}, 409 if isinstance(error, ConflictError) else 400)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"error": "The request is malformed"}, 400)

    @app.post("/api/next")
    def next_post(request: FromTab) -> Any:
        with desk.lock:
            return {"post": desk.next_post(request.tab)}

    @app.post("/api/answer")
    def answer(change: Change) -> Any:
        with desk.lock:
            require(change.run == desk.name, "This tab shows another table: reload it")
            desk.answer(change.tab, change.id, change.before, change.after, change.sought)
            moves_on = change.after and not change.sought and not change.before
            return {"post": desk.next_post(change.tab)} if moves_on else {}

    @app.post("/api/leave")
    def leave(request: FromTab) -> Any:
        with desk.lock:
            desk.leave(request.tab)
        return {}

    @app.post("/api/positive")
    def positive(choice: Choice) -> Any:
        with desk.lock:
            desk.choose_positive(choice.name)
        return {}

    @app.get("/api/status")
    def status(tab: str = "") -> Any:
        with desk.lock:
            return desk.status(tab)

    @app.get("/api/history")
    def history(count: Annotated[int, Query(ge=1, le=10**6)] = PAGE_SIZE) -> Any:
        with desk.lock:
            return desk.history(count)

    @app.get("/api/search")
    def search(words: Annotated[str, Query(max_length=200)]) -> Any:
        with desk.lock:
            return desk.search(words)

    @app.get("/scores.csv")
    def scores() -> Response:
        return FileResponse(desk.download(), media_type="text/csv", filename="scores.csv")

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app

"""The routes that ask about posts, and change their answers and the classes."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import Field

from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.routes.requests import Changing, FromTab, Who, author_of
from rumorsift.app.server.status import status_of
from rumorsift_core.run.changes import Change
from rumorsift_core.tables.sheet import as_text

MAX_NOTE = 2000


class NewAnswer(Changing):
    """An answer for some posts, with the answers that the tab showed for them and its question's wording."""

    before: dict[str, list[str]]
    wordings: dict[str, str] = Field(default_factory=dict)
    after: list[str]
    sought: bool = False


class NewNote(Changing):
    """A note for a post, with the person's note that the tab showed."""

    id: str
    text: str = Field(max_length=MAX_NOTE)
    before: str = ""


class Choice(Changing):
    """A class or an aim, with the one that the tab showed in its place, if any."""

    name: str
    before: str | None = None


class Showing(FromTab):
    """The post that a tab asks about."""

    post: str


def change_routes(labelling: Labelling) -> APIRouter:
    """Return the routes that need the labelling's lock."""
    routes = APIRouter(prefix="/api")
    lock = labelling.lock

    @routes.post("/next")
    def next_post(who: Who, request: FromTab) -> Any:
        with lock:
            return {"post": labelling.next_post(request.of(who))}

    @routes.post("/answer")
    def answer(who: Who, new: NewAnswer) -> Any:
        author = author_of(labelling, who, new)
        sought = new.sought or len(new.before) > 1
        with lock:
            labelling.require_wordings(new.wordings)
            reply = labelling.change(author, Change("answer", new.before, new.after, sought))
            if not sought and not any(new.before.values()):
                reply["post"] = labelling.next_post(author)
            return reply

    @routes.post("/note")
    def note(who: Who, new: NewNote) -> Any:
        text = as_text(new.text).strip()
        with lock:
            return labelling.change(author_of(labelling, who, new), Change("note", {new.id: new.before}, text))

    @routes.post("/choose/{what}")
    def choose(who: Who, what: Literal["positive", "aim", "new-class", "no-class"], choice: Choice) -> Any:
        if what == "new-class":
            change = Change("class", {" ".join(choice.name.split()): False}, True)
        elif what == "no-class":
            change = Change("class", {choice.name: True}, False)
        else:
            change = Change(what, {"": choice.before}, choice.name)
        with lock:
            return labelling.change(author_of(labelling, who, choice), change)

    @routes.post("/undo")
    def undo(who: Who, request: Changing) -> Any:
        with lock:
            return labelling.undo(author_of(labelling, who, request))

    @routes.post("/showing")
    def showing(who: Who, request: Showing) -> Any:
        with lock:
            return {"keeps": labelling.keeps_asking(request.of(who), request.post)}

    @routes.post("/leave")
    def leave(who: Who, request: FromTab) -> None:
        with lock:
            labelling.tabs.show(request.of(who), None)

    @routes.get("/status")
    def status(who: Who) -> Any:
        with lock:
            return status_of(labelling, who)

    return routes

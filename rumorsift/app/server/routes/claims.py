"""The routes that show claims, ask about them and change them."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from rumorsift.app.messages import AskAboutClaim
from rumorsift.app.server.claim_list import ClaimList
from rumorsift.app.server.editing.base import ConflictError
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.lists import Lists
from rumorsift.app.server.routes.requests import PAGE_SIZE, Changing, Count, Id, Who, author_of
from rumorsift.app.server.views import GONE
from rumorsift_core.errors import require
from rumorsift_core.run.claim_records import ClaimChange

Number = Annotated[int, Field(ge=0, lt=2**63)]
Fields = dict[str, str | bool]


class Posts(BaseModel):
    """The posts of a story, or those that have some words."""

    story: Number | None = None
    words: str | None = Field(None, pattern=r"\S", max_length=200)


class NewClaim(Changing, Posts):
    """What a person wrote, with any known fact-check that it is made from, and any posts to attach."""

    fields: Fields
    fact_check: str | None = None
    post: str | None = None


class OfClaim(Changing):
    """A change to one claim."""

    claim: Number


class Edit(OfClaim):
    """The fields that a person changed, and the values that their tab showed for those."""

    fields: Fields
    before: Fields


class Answer(OfClaim):
    """Whether a post is about the claim, or None for a skip. The ``wording`` is that of the tab's text."""

    post: str
    wording: str | None = None
    is_about: bool | None


class Attachment(OfClaim, Posts):
    """Whether all those posts are about the claim."""

    is_about: bool


class Merge(OfClaim):
    """The claim that becomes part of this one."""

    other: Number


def claim_routes(labelling: Labelling, lists: Lists, claim_list: ClaimList) -> APIRouter:
    """Return the routes that only read, and those that need the labelling's lock."""
    routes = APIRouter(prefix="/api")
    run = labelling.run

    def save(who: str, request: Changing, make: Callable[[], ClaimChange | None]) -> dict[str, Any]:
        """Make a change, and return which claim it is of, unless it changes nothing."""
        with labelling.lock:
            change = labelling.editor.change_claim(author_of(labelling, who, request), make)
        if change is None:
            return {"claim": None}
        return {"claim": change.claim}

    def chosen(posts: Posts) -> list[str]:
        ids = lists.chosen(posts.story, posts.words)
        require(ids, "Those posts are not there any more")
        return ids

    @routes.get("/claims")
    def claims() -> Any:
        return claim_list.queue() | {"news": labelling.worker.status.claims}

    @routes.get("/claim")
    def claim(id: Id) -> Any:
        return claim_list.claim(id)

    @routes.get("/claim/posts")
    def posts(who: Who, id: Id, count: Count = PAGE_SIZE) -> Any:
        return lists.claim(who, id, count)

    @routes.post("/claim/question")
    def question(who: Who, request: OfClaim) -> Any:
        with labelling.lock:
            author = author_of(labelling, who, request)
            taken = labelling.tabs.taken(author)
        id_, answers = labelling.worker.ask(AskAboutClaim(request.claim, taken))
        with labelling.lock:
            require(id_ is None or id_ in run.questions.members, GONE)
            return {"post": labelling.ask(author, id_), "answers": answers}

    @routes.post("/claim/add")
    def add(who: Who, new: NewClaim) -> Any:
        attached = []
        if new.story is not None or new.words is not None:
            attached = chosen(new)
        require(new.post is None or new.post in run.questions.members, GONE)
        return save(who, new, lambda: run.claims.add(new.fields, who, new.fact_check, attached, new.post))

    @routes.post("/claim/edit")
    def edit(who: Who, request: Edit) -> Any:
        def make() -> ClaimChange | None:
            present = run.claims.record(request.claim)._asdict()
            for name, value in request.fields.items():
                if present.get(name) not in (request.before.get(name), value):
                    raise ConflictError("Not saved: that claim has been changed elsewhere.")
            return run.claims.edit(request.claim, request.fields, who)

        return save(who, request, make)

    @routes.post("/claim/answer")
    def answer(who: Who, request: Answer) -> Any:
        def make() -> ClaimChange:
            require(request.post in run.questions.members, GONE)
            if request.wording is not None:
                labelling.require_wordings({request.post: request.wording})
            return run.claims.answer(request.claim, {request.post: request.is_about}, who)

        return save(who, request, make)

    @routes.post("/claim/attach")
    def attach(who: Who, request: Attachment) -> Any:
        ids = chosen(request)
        if request.is_about:
            return save(who, request, lambda: run.claims.attach(request.claim, ids, who))
        return save(who, request, lambda: run.claims.detach(request.claim, ids, who))

    @routes.post("/claim/merge")
    def merge(who: Who, request: Merge) -> Any:
        return save(who, request, lambda: run.claims.merge(request.claim, request.other, who))

    @routes.post("/claim/delete")
    def delete(who: Who, request: OfClaim) -> Any:
        return save(who, request, lambda: run.claims.delete(request.claim, who))

    return routes

"""The routes that list posts and stories."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from rumorsift.app.server.claim_list import ClaimList
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.lists import Lists
from rumorsift.app.server.routes.requests import PAGE_SIZE, Count, Id, Who, Words
from rumorsift.app.server.story_list import StoryList

Order = Literal["likelihood", "size", "growth"]


class Listed(BaseModel):
    """The posts in a tab's lists."""

    ids: list[str]


def list_routes(labelling: Labelling, lists: Lists, claim_list: ClaimList) -> APIRouter:
    """Return the routes that only read."""
    routes = APIRouter(prefix="/api")
    story_list = StoryList(labelling.run.folder.path)

    @routes.get("/stories")
    def stories(order: Order = "likelihood", count: Count = PAGE_SIZE, with_covered: bool = False) -> Any:
        covered = claim_list.summary.covered
        left_out = frozenset(covered)
        if with_covered:
            left_out = frozenset()
        news = labelling.worker.status.of_stories
        return story_list.first(order, count, left_out) | {"covered": len(covered), "news": news}

    @routes.get("/story")
    def story(who: Who, id: Id, count: Count = PAGE_SIZE) -> Any:
        return lists.story(who, id, count)

    @routes.get("/summary")
    def summary(id: Id) -> Any:
        return story_list.summary(id)

    @routes.get("/unanswered")
    def unanswered(who: Who, story: Id) -> Any:
        return lists.unanswered(who, story)

    @routes.get("/search")
    def search(who: Who, words: Words, count: Count = PAGE_SIZE) -> Any:
        return lists.search(who, words, count)

    @routes.get("/meaning")
    def meaning(who: Who, words: Words, count: Count = PAGE_SIZE) -> Any:
        return lists.search_meaning(who, words, count)

    @routes.get("/history")
    def history(who: Who, count: Count = PAGE_SIZE) -> Any:
        return lists.history(who, count)

    @routes.get("/disputes")
    def disputes(who: Who, count: Count = PAGE_SIZE) -> Any:
        return lists.disputes(who, count)

    @routes.get("/doubts")
    def doubts(who: Who) -> Any:
        return lists.doubts(who)

    @routes.get("/differences")
    def differences(who: Who) -> Any:
        return lists.differences(who)

    @routes.get("/why")
    def why(who: Who, id: str) -> Any:
        return lists.explanation(who, id)

    @routes.post("/answers")
    def answers(who: Who, listed: Listed) -> Any:
        return lists.standings(who, listed.ids)

    @routes.get("/text")
    def text(id: str) -> Any:
        return {"text": lists.text(id)}

    return routes

"""What the routes' requests have in common."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import BaseModel, Field

from rumorsift.app.server.labelling import Labelling
from rumorsift_core.errors import require
from rumorsift_core.run.changes import Author

PAGE_SIZE = 30


async def _person(request: Request) -> str:
    return request.state.who


Who = Annotated[str, Depends(_person)]
Count = Annotated[int, Query(ge=1, le=10**6)]
Id = Annotated[int, Query(ge=0, lt=2**63)]
Words = Annotated[str, Query(min_length=1, max_length=200)]


class FromTab(BaseModel):
    """A request from one of the browser's tabs."""

    tab: str = Field(max_length=100)

    def of(self, who: str) -> Author:
        return Author(who, self.tab)


class Changing(FromTab):
    """A request to change the run that the tab believes it shows."""

    run: str


def author_of(labelling: Labelling, who: str, request: Changing) -> Author:
    """Return who asks for a change, unless their tab shows another run than this one."""
    require(request.run == labelling.name, "This tab shows another table: reload it")
    return request.of(who)

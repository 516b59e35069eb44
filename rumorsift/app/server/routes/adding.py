"""The routes that add posts."""

import tempfile
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from rumorsift.app.server.adding import Adding
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.limits import LONG_TIP, MAX_LINK_CHARACTERS, MAX_TIP_CHARACTERS
from rumorsift.app.server.routes.requests import Changing, Who, author_of
from rumorsift.console import one_line
from rumorsift_core.errors import InputError, require
from rumorsift_core.reading.upload import Upload
from rumorsift_core.tables.sheet import as_text

FileName = Annotated[str, Query(min_length=1, max_length=255)]


class Tip(Changing):
    """A pasted post, with its link if it has one."""

    text: str
    url: str | None = None


def adding_routes(labelling: Labelling) -> APIRouter:
    """Return them."""
    routes = APIRouter(prefix="/api")
    adding = Adding(labelling)

    @routes.post("/drop")
    async def drop(who: Who, name: FileName, run: str, request: Request) -> Any:
        author_of(labelling, who, Changing(tab="", run=run))
        # In the run's folder, since the system's temporary one may be held in memory.
        with tempfile.TemporaryFile(dir=labelling.run.folder.path) as file:
            try:
                async for block in request.stream():
                    await run_in_threadpool(file.write, block)
            except ClientDisconnect:
                raise InputError(f"{name} did not arrive whole") from None
            await run_in_threadpool(file.flush)  # so that a full disk is not taken for a fault of the file
            return await run_in_threadpool(adding.drop, Upload(one_line(name), file))

    @routes.post("/tip")
    def tip(who: Who, new: Tip) -> Any:
        author_of(labelling, who, new)
        url = new.url or ""
        require(len(new.text) <= MAX_TIP_CHARACTERS and len(url) <= MAX_LINK_CHARACTERS, LONG_TIP)
        return adding.tip(as_text(new.text).strip(), as_text(url).strip())

    return routes

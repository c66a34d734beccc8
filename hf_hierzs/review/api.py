"""The review page's routes. A request names texts by id and labels by id, and never a file."""

import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response

from ..server.guard import OwnSiteOnly
from . import views
from .estimate import estimate
from .export import write_labelled
from .learner import Learner
from .session import AlreadyAnswered, Session

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
ASSETS = {file.name: file for file in Path(__file__).parent.iterdir() if file.suffix in MEDIA_TYPES}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Marks an argument as a key of the request's JSON.
KEY = Body(embed=True)


def create_api(session: Session, learner: Learner, model_folder: Path) -> FastAPI:
    """Return the page and its routes. The learner runs for as long as they are served."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with learner.running():
            yield

    api = FastAPI(openapi_url=None, lifespan=lifespan)
    api.add_middleware(OwnSiteOnly)
    saving = threading.Lock()
    saved_revision = None
    labelling: dict[str, int] = {}

    def status() -> dict[str, Any]:
        rows = session.answers.by_id.values()
        return {
            "answered": sum(row.labels is not None and row.id in session.texts for row in rows),
            "total": len(session.texts),
            "lost": sum(bool(row.lost) for row in rows),
            "revision": session.revision,
            "estimate": estimate(row.cells for row in session.answers.rows if row.labels is not None),
            "unattended": learner.unattended,
            "learning": learner.is_behind,
            "learned": learner.examples_learned,
            "problem": learner.problem,
            "labelling": dict(labelling),
            "saved": str(model_folder) if saved_revision == session.revision else None,
        }

    def showing(id: str | None) -> dict[str, Any]:
        question = session.ask(id)
        return {"question": question and views.question(session, question), "status": status()}

    @api.post("/api/setup")
    def setup() -> Response:
        return JSONResponse(views.setup(session))

    @api.post("/api/status")
    def poll(shown: Annotated[list[str], KEY]) -> dict[str, Any]:
        session.reserve(shown)
        session.reread()
        return status()

    @api.post("/api/ask")
    def ask(id: Annotated[str | None, KEY] = None) -> dict[str, Any]:
        return showing(id)

    @api.post("/api/answer")
    def answer(
        id: Annotated[str, KEY],
        labels: Annotated[list[str], KEY],
        replace: Annotated[bool, KEY] = False,
        next: Annotated[str | None, KEY] = None,
    ) -> Response:
        try:
            session.answer(id, labels, replace)
        except AlreadyAnswered as conflict:
            return JSONResponse(showing(id) | {"error": str(conflict)}, 409)
        return JSONResponse(showing(next))

    @api.post("/api/undo")
    def undo(id: Annotated[str, KEY]) -> dict[str, Any]:
        session.undo(id)
        return showing(id)

    @api.post("/api/why")
    def why(id: Annotated[str, KEY]) -> dict[str, Any]:
        return views.why(session, id)

    @api.post("/api/history")
    def history(query: Annotated[str, KEY]) -> dict[str, Any]:
        return views.history(session, query)

    @api.post("/api/suspects")
    def suspects() -> dict[str, Any]:
        return views.suspects(session, learner.first_model)

    @api.post("/api/save")
    def save() -> dict[str, Any]:
        nonlocal saved_revision
        with saving:
            session.reread()
            revision = session.revision
            learner.up_to_date().save_pretrained(model_folder)
            saved_revision = revision
        return status()

    @api.post("/api/download")
    def download(format: Annotated[Literal["csv", "xlsx", "jsonl", "parquet"], KEY]) -> Response:
        def note_progress(done: int, total: int) -> None:
            labelling.update(done=done, total=total)

        with tempfile.TemporaryDirectory(prefix="hierzs-review-") as folder:
            path = Path(folder, f"labelled.{format}")
            try:
                write_labelled(path, session.source, learner.up_to_date(), session.answers, note_progress)
            finally:
                labelling.clear()
            return Response(path.read_bytes(), media_type="application/octet-stream")

    @api.exception_handler(ValueError)
    @api.exception_handler(OSError)
    async def show_mistake(_: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    @api.get("/{name:path}")
    def asset(name: str) -> Response:
        if (file := ASSETS.get(name or "page.html")) is None:
            return JSONResponse({"error": "There is no such page."}, 404)
        return FileResponse(file, media_type=MEDIA_TYPES[file.suffix], headers=HEADERS)

    return api

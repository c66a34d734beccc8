"""The review page's routes. A request names texts by id and labels by id, and never a file."""

import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ...files import Table
from ...taxonomy import Taxonomy
from ..codes import code_of
from .export import write_labelled
from .learner import Learner
from .session import AlreadyAnswered, Question, Session

SHOWN_CHARACTERS = 20_000
ASSETS = {"/": ("page.html", "text/html"), "/page.css": ("page.css", "text/css")} | {
    f"/{name}": (name, "text/javascript") for name in ("page.js", "finder.js", "labels.js")
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Another site's page can set a header of its own only after a preflight request, which is never granted.
OWN_PAGE_HEADER = "x-hierzs-review"


@dataclass(frozen=True)
class Places:
    """The `table` under review with its `text_columns`, and the folder that the `model` is saved in."""

    table: Table
    text_columns: list[str]
    model: Path


class Ask(BaseModel):
    id: str | None = None


class Undo(BaseModel):
    id: str


class Answer(BaseModel):
    id: str
    labels: list[str]
    replace: bool = False
    next: str | None = None


class Download(BaseModel):
    format: Literal["csv", "xlsx", "jsonl", "parquet"]


def create_api(session: Session, learner: Learner, places: Places) -> FastAPI:
    """Return the page and its routes. The learner runs for as long as they are served."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with learner.running():
            yield

    api = FastAPI(openapi_url=None, lifespan=lifespan)
    _add_guards(api)
    saving = threading.Lock()
    labelling: dict[str, int] = {}

    @api.get("/api/setup")
    def setup() -> Response:
        names = {"texts": Path(places.table.name).name, "answers": session.answers.path.name}
        return JSONResponse(names | {"labels": _labels(session.answers.taxonomy)})

    @api.get("/api/status")
    def status() -> dict[str, Any]:
        answered, lost = session.counts()
        return {
            "answered": answered,
            "total": len(session.texts),
            "lost": lost,
            "estimate": asdict(session.estimate()),
            "learning": learner.is_behind,
            "learned": learner.examples_learned,
            "problem": learner.problem,
            "labelling": dict(labelling),
        }

    def showing(id: str | None) -> dict[str, Any]:
        question = session.ask(id)
        return {"question": question and _shown(question, session), "status": status()}

    @api.post("/api/ask")
    def ask(request: Ask) -> Response:
        return JSONResponse(showing(request.id))

    @api.post("/api/answer")
    def answer(request: Answer) -> Response:
        try:
            session.answer(request.id, request.labels, request.replace)
        except AlreadyAnswered as conflict:
            return JSONResponse(showing(request.id) | {"error": str(conflict)}, 409)
        return JSONResponse(showing(request.next))

    @api.post("/api/undo")
    def undo(request: Undo) -> Response:
        session.undo(request.id)
        return JSONResponse(showing(request.id))

    @api.post("/api/save")
    def save() -> dict[str, str]:
        with saving:
            learner.up_to_date().save_pretrained(places.model)
        return {"folder": str(places.model)}

    @api.post("/api/download")
    def download(request: Download) -> Response:
        with tempfile.TemporaryDirectory(prefix="hierzs-review-") as folder:
            path = Path(folder, f"labelled.{request.format}")
            try:
                write_labelled(
                    path,
                    places.table,
                    places.text_columns,
                    learner.up_to_date(),
                    session.answers,
                    lambda done, total: labelling.update(done=done, total=total),
                )
            finally:
                labelling.clear()
            return Response(path.read_bytes(), media_type="application/octet-stream")

    def asset(request: Request) -> Response:
        name, media_type = ASSETS[request.scope["path"]]
        return Response((files(__package__) / name).read_bytes(), media_type=media_type)

    for route in ASSETS:
        api.add_api_route(route, asset)
    return api


def _add_guards(api: FastAPI) -> None:
    """Obey only this page, and show it a mistake as a message."""

    @api.middleware("http")
    async def only_own_page(request: Request, answer: Any) -> Response:
        own_origin = f"http://{request.headers.get('host')}"
        is_own = OWN_PAGE_HEADER in request.headers and request.headers.get("origin", own_origin) == own_origin
        if not is_own and request.scope["path"] not in ASSETS:
            return JSONResponse({"error": "This server answers only its own page."}, 403)
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    # A site whose name was made to point at this machine would otherwise count as the page's own origin.
    api.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @api.exception_handler(ValueError)
    @api.exception_handler(OSError)
    async def explain(_: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)


def _labels(taxonomy: Taxonomy) -> list[dict[str, Any]]:
    """Return what the page shows and searches. `chain` and `children` are indices into this list."""
    return [
        {
            "id": label.id,
            "code": code_of(taxonomy, index),
            "name": label.name,
            "description": label.description,
            "synonyms": label.synonyms,
            "chain": taxonomy.chain(index),
            "children": taxonomy.children[index],
        }
        for index, label in enumerate(taxonomy.labels)
    ]


def _shown(question: Question, session: Session) -> dict[str, Any]:
    row = session.answers.by_id.get(question.id)
    return {
        "id": question.id,
        "text": question.text[:SHOWN_CHARACTERS] + ("…" if question.text[SHOWN_CHARACTERS:] else ""),
        "suggestions": [{"id": label, "score": score} for label, score in question.guess.suggestions.items()],
        "earlier": row and row.labels,
        "lost": row.lost if row else "",
    }

"""The routes, and the limits that keep one request from taking the service."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..settings import is_per_text
from ..taxonomy import Taxonomy
from . import schema
from .batching import BATCH_TEXTS, Batcher, Results

BODY_SECONDS = 30
MAX_SCORES = 1_000_000
MAX_LABELS = 1000
MAX_LABEL_CHARACTERS = 200_000
REFUSALS = {
    400: "The body is not JSON",
    408: "The body came too slowly",
    413: "The request is past a limit",
    422: "A key or a value is wrong",
    503: "The server is overloaded; try again after Retry-After seconds",
}


@dataclass(frozen=True)
class RequestLimits:
    """The most `megabytes` and `texts` in a request, and the most requests and texts that are open at once."""

    megabytes: float
    texts: int
    open_requests: int

    @property
    def open_texts(self) -> int:
        return max(8 * self.texts, self.open_requests)


class _Capacity:
    """A count of what is being served, which refuses to pass its limit. Only the event loop uses it."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit, self._unit, self._used = limit, unit, 0

    @contextmanager
    def holding(self, count: int) -> Iterator[None]:
        if self._used + count > self._limit:
            message = f"The server is overloaded: {self._used:,} {self._unit} are waiting. Try again shortly."
            raise HTTPException(503, message, headers={"Retry-After": "1"})
        self._used += count
        try:
            yield
        finally:
            self._used -= count


def create_api(classify: Any, limits: RequestLimits) -> FastAPI:
    """Return the service for a pipeline that has a taxonomy."""
    api = FastAPI(title="hierzs", summary="Sorts texts into a taxonomy.", version=version("hf_hierzs"), redoc_url=None)
    batcher = Batcher(classify)
    open_requests = _Capacity(limits.open_requests, "requests")
    open_texts = _Capacity(limits.open_texts, "texts")
    records = json.dumps(classify.taxonomy.to_records())
    own_arguments = classify.arguments

    @api.post(
        "/classify",
        operation_id="classify",
        summary="Classify a text or a list of texts",
        response_model=schema.Result | list[schema.Result],
        responses={status: {"model": schema.Problem, "description": text} for status, text in REFUSALS.items()},
        openapi_extra={"requestBody": schema.request_body_schema()},
    )
    async def classify_texts(request: Request) -> Response:
        with open_requests.holding(1):
            inputs, parameters = _parsed(await _body(request, limits))
            texts = [inputs] if isinstance(inputs, str) else inputs
            if len(texts) > limits.texts:
                message = f"The request has {len(texts):,} texts, and the limit is {limits.texts:,}. Split it."
                raise HTTPException(413, message)
            with open_texts.holding(len(texts)), _blaming_the_request():
                key = json.dumps(parameters)
                if "taxonomy" in parameters or "candidate_labels" in parameters:
                    parameters = await run_in_threadpool(_with_labels_read, parameters)
                _check_response_size(len(texts), own_arguments | parameters)
                results = await _in_turns(batcher, texts, parameters, key, request)
        return JSONResponse(results[0] if isinstance(inputs, str) else results)

    @api.get("/health", operation_id="health", summary="Say that the model is loaded")
    async def health() -> schema.Health:
        return schema.Health(status="ok")

    @api.get("/taxonomy", operation_id="taxonomy", summary="List the labels", response_model=list[schema.LabelRecord])
    async def taxonomy() -> Response:
        return Response(records, media_type="application/json")

    @api.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @api.exception_handler(ClientDisconnect)
    async def drop(*_: Any) -> Response:
        return Response(status_code=400)

    @api.exception_handler(Exception)
    async def fail(*_: Any) -> Response:
        return JSONResponse({"error": "The server failed on this request. Its log has the cause."}, 500)

    return api


async def _body(request: Request, limits: RequestLimits) -> bytearray:
    """Read the body, and stop as soon as it is known to be too large."""
    limit = limits.megabytes * 2**20
    too_large = f"The request is over the limit of {limits.megabytes:g} MB. Split it."
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise HTTPException(413, too_large)
    except TimeoutError:
        raise HTTPException(408, f"The request's body did not arrive within {BODY_SECONDS} seconds.") from None
    return body


def _parsed(body: bytearray) -> tuple[str | list[str], dict[str, Any]]:
    """Return the inputs, and the parameters that are set."""
    try:
        request = schema.ClassifyRequest.model_validate_json(body)
    except ValidationError as error:
        status = 400 if error.errors()[0]["type"] == "json_invalid" else 422
        raise HTTPException(status, schema.explained(error)) from None
    return request.inputs, {name: value for name, value in request.parameters or () if value is not None}


@contextmanager
def _blaming_the_request() -> Iterator[None]:
    """The pipeline raises these two for an argument that it cannot take."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise HTTPException(422, str(error)[:2000]) from None


def _with_labels_read(parameters: dict[str, Any]) -> dict[str, Any]:
    """Read the request's own labels once, and refuse more than can be encoded in a few seconds."""
    advice = "For a larger taxonomy, start the server with --taxonomy."
    given = parameters.get("taxonomy", parameters.get("candidate_labels"))
    if len(json.dumps(given, ensure_ascii=False)) > MAX_LABEL_CHARACTERS:
        raise HTTPException(413, f"The request's labels are over {MAX_LABEL_CHARACTERS:,} characters long. {advice}")
    if "taxonomy" in parameters:
        parameters = parameters | {"taxonomy": Taxonomy.load(given)}
    if (count := _count_labels(parameters)) > MAX_LABELS:
        raise HTTPException(413, f"The request has {count:,} labels, and the limit is {MAX_LABELS:,}. {advice}")
    return parameters


def _count_labels(arguments: dict[str, Any]) -> int:
    labels = arguments["candidate_labels" if "candidate_labels" in arguments else "taxonomy"]
    return len(labels.split(",") if isinstance(labels, str) else labels)


def _check_response_size(num_texts: int, arguments: dict[str, Any]) -> None:
    if arguments["return_all_scores"] and (count := num_texts * _count_labels(arguments)) > MAX_SCORES:
        message = f"return_all_scores would give {count:,} scores, and the limit is {MAX_SCORES:,}. Send fewer texts."
        raise HTTPException(413, message)


async def _in_turns(
    batcher: Batcher, texts: list[str], arguments: dict[str, Any], key: str, request: Request
) -> Results:
    """Classify a batch at a time. Each joins the back of the queue, so a long request holds up no short one."""
    within = arguments.get("within", [])
    if (per_text := is_per_text(within)) and len(within) != len(texts):
        raise ValueError(f"within has {len(within):,} lists for {len(texts):,} texts. Give one for each text.")
    results: Results = []
    for start in range(0, len(texts), BATCH_TEXTS):
        if start and await request.is_disconnected():
            raise ClientDisconnect
        part = slice(start, start + BATCH_TEXTS)
        if per_text:
            # These arguments fit no other texts, and a new object equals no other key.
            results += await batcher.classify(texts[part], arguments | {"within": within[part]}, object())
        else:
            results += await batcher.classify(texts[part], arguments, key)
    return results

"""The routes, and the limits that keep one request from taking the service."""

import asyncio
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..classifier import Classifier
from ..data.texts import input_text
from ..settings import checked_arguments, is_per_text
from . import schema
from .batching import BATCH_TEXTS, Batcher, Results
from .guard import OwnSiteOnly

BODY_SECONDS = 30
MAX_SCORES = 1_000_000
MAX_LABELS = 1000
MAX_LABEL_CHARACTERS = 200_000
REFUSALS = {
    400: "The body is not JSON",
    403: "The request has a foreign Host or Origin",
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


def create_api(classifier: Classifier, limits: RequestLimits, hosts: Collection[str] = ()) -> FastAPI:
    """Return the service for a classifier. It answers to the loopback names and to `hosts`, where "*" is any name."""
    if classifier.taxonomy is None:
        raise ValueError("A classifier needs a taxonomy to be served.")
    summary = "Sorts texts into a taxonomy."
    api = FastAPIOffline(title="hierzs", summary=summary, version=version("hf_hierzs"), redoc_url=None)
    api.add_middleware(OwnSiteOnly, hosts=hosts)
    batcher = Batcher()
    open_requests = _Capacity(limits.open_requests, "requests")
    open_texts = _Capacity(max(8 * limits.texts, limits.open_requests), "texts")
    records = json.dumps(classifier.taxonomy.to_records())
    gives_all_scores = classifier.arguments["return_all_scores"]
    # Requests with the same parameters share a classifier, and so a batch.
    configured = lru_cache(maxsize=8)(partial(_configured, classifier))

    @api.post(
        "/classify",
        operation_id="classify",
        summary="Classify a text, a row of fields, or a list of either",
        response_model=schema.Result | list[schema.Result],
        responses={status: {"model": schema.Problem, "description": text} for status, text in REFUSALS.items()},
        openapi_extra={"requestBody": schema.request_body_schema()},
    )
    async def classify_texts(request: Request) -> Response:
        with open_requests.holding(1):
            inputs, parameters = _parsed(await _body(request, limits))
            values = inputs if isinstance(inputs, list) else [inputs]
            _check_count(len(values), "texts", limits.texts, "Split it.")
            with open_texts.holding(len(values)), _blaming_the_request():
                texts = [input_text(value, i, classifier.settings.fields) for i, value in enumerate(values)]
                within = parameters.pop("within") if is_per_text(parameters.get("within")) else None
                own = await run_in_threadpool(configured, json.dumps(parameters)) if parameters else classifier
                if parameters.get("return_all_scores", gives_all_scores):
                    _check_count(len(texts) * len(own.restricted_taxonomy), "scores", MAX_SCORES, "Send fewer texts.")
                results = await _in_turns(batcher, own, texts, within, request)
        for result, value in zip(results, values, strict=True):
            result["sequence"] = value
            if "why" in result:  # the rest of an explanation tells of the training data
                result["why"] = {"words": result["why"]["words"]}
        reply = results if isinstance(inputs, list) else results[0]
        return Response(to_json(reply, inf_nan_mode="null"), media_type="application/json")

    @api.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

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


def _check_count(count: int, unit: str, limit: int, advice: str) -> None:
    if count > limit:
        raise HTTPException(413, f"The request comes to {count:,} {unit}, and the limit is {limit:,}. {advice}")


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


def _parsed(body: bytearray) -> tuple[schema.Input | list[schema.Input], dict[str, Any]]:
    """Return the inputs, and the parameters that are set."""
    try:
        request = schema.ClassifyRequest.model_validate_json(body)
    except ValidationError as error:
        status = 400 if error.errors()[0]["type"] == "json_invalid" else 422
        raise HTTPException(status, schema.explained(error)) from None
    return request.inputs, {name: value for name, value in request.parameters or () if value is not None}


@contextmanager
def _blaming_the_request() -> Iterator[None]:
    """The classifier raises these two for an argument that it cannot take."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise HTTPException(422, str(error)[:2000]) from None


def _configured(classifier: Classifier, parameters: str) -> Classifier:
    """Apply a request's parameters, given as JSON. Refuse more labels than can be encoded in a few seconds."""
    advice = "For a larger taxonomy, start the server with --taxonomy."
    given = json.loads(parameters)
    labels = json.dumps([given.get("taxonomy"), given.get("candidate_labels")], ensure_ascii=False)
    _check_count(len(labels), "characters of labels", MAX_LABEL_CHARACTERS, advice)
    arguments = checked_arguments(given)
    _check_count(len(arguments.get("taxonomy", ())), "labels", MAX_LABELS, advice)
    return classifier.with_arguments(**arguments)


async def _in_turns(
    batcher: Batcher, classifier: Classifier, texts: list[str], within: list[list[str]] | None, request: Request
) -> Results:
    """Classify a batch at a time. Each joins the back of the queue, so a long request holds up no short one."""
    if within is not None and len(within) != len(texts):
        raise ValueError(f"within has {len(within):,} lists for {len(texts):,} texts. Give one for each text.")
    results: Results = []
    for start in range(0, len(texts), BATCH_TEXTS):
        if start and await request.is_disconnected():
            raise ClientDisconnect
        part = slice(start, start + BATCH_TEXTS)
        classify = classifier.classify if within is None else partial(classifier, within=within[part])
        results += await batcher.run(classify, texts[part])
    return results

"""What a request may hold, and what comes back. The OpenAPI description is made from these classes."""

import difflib
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

LabelName = Annotated[str, Field(max_length=1000)]
Input = str | dict[str, str | int | float | bool | list[str] | None]
SHAPE = 'Send {"inputs": a text, a row of fields or a list of either, "parameters": {...}}.'


class Parameters(BaseModel):
    """The pipeline's arguments that a request may set."""

    # This is an allow-list. An argument that names a file, a model or a server must never be added to it, nor
    # `hypothesis_template`, whose format specification could ask for any amount of memory.
    model_config = ConfigDict(extra="forbid", strict=True)

    threshold: float | str | None = Field(None, description='A number from 0 to 1, or "auto"')
    decoding: str | None = Field(None, description='"rollback", "top-down" or "flat"')
    rollback_thresholds: float | list[float] | None = Field(None, description="One number, or one for each level")
    multi_label: bool | None = Field(None, description="Allow several paths for a text")
    depth: int | str | None = Field(None, description='Where paths end: "auto", "leaf" or a level')
    top_k: int | None = Field(None, le=100, description="Add so many suggestions")
    clean: bool | None = Field(None, description="Read a text without its markup, signature and quoted replies")
    within: LabelName | list[LabelName] | list[list[LabelName]] | None = Field(
        None, description="Keep to these subtrees. It may also be one list for each text."
    )
    exclude: LabelName | list[LabelName] | None = Field(None, description="Leave these subtrees out")
    return_all_scores: bool | None = Field(None, description="Add every label's score")
    explain: bool | None = Field(None, description="Add the words that decided the label")
    defer: float | None = Field(None, description="The share of texts that a distilled model sends on to its encoder")
    candidate_labels: str | list[str] | None = Field(None, description="A flat list in place of the server's taxonomy")
    taxonomy: dict[str, Any] | list[Any] | None = Field(
        None, description="The labels themselves, as a nested object, paths or records. A file cannot be named."
    )


class ClassifyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    inputs: Input | list[Input] = Field(description="A text, a row of named fields, or a list of either")
    parameters: Parameters | None = None


class LabelPath(BaseModel):
    """Labels from the top level down, with the score of the last."""

    ids: list[str]
    names: list[str]
    score: float


class Result(BaseModel):
    """What the pipeline returns for one text."""

    model_config = ConfigDict(extra="allow")

    sequence: Input
    labels: list[str] = Field(description="The chosen ids with their ancestors, best first")
    scores: list[float]
    paths: list[LabelPath]
    suggestions: list[LabelPath] | None = Field(None, description="With top_k")
    why: dict[Literal["words"], list[tuple[str, float]]] | None = Field(None, description="With explain")
    language: str | None = Field(None, description="What the text was read as, if not English")
    reason: str | None = Field(None, description="Why the text got no label")
    all_scores: dict[str, float] | None = Field(None, description="With return_all_scores")
    needs_review: bool | None = Field(None, description="From a model that was fitted to a target precision")
    judged: bool | None = Field(None, description="From a server that has a judge: whether it decided this text")
    judge_error: str | None = Field(None, description="Why the judge could not")
    truncated: bool | None = Field(None, description="The text ran past the model's length limit")


class LabelRecord(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    parents: list[str]
    description: str | None = None


class Health(BaseModel):
    status: Literal["ok"]


class Problem(BaseModel):
    error: str = Field(description="The cause")


def request_body_schema() -> dict[str, Any]:
    """Return the OpenAPI `requestBody` of /classify. FastAPI cannot derive it, as the route reads the body itself."""
    schema = ClassifyRequest.model_json_schema()
    schema["properties"]["parameters"] = schema.pop("$defs")["Parameters"]
    example = {"inputs": "I was charged twice", "parameters": {"top_k": 3}}
    return {"required": True, "content": {"application/json": {"schema": schema, "example": example}}}


def explained(error: ValidationError) -> str:
    """Return the first fault of a request as a sentence or two."""
    faults = error.errors(include_url=False, include_input=False)
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    place = [str(step)[:100] for step in fault["loc"]]
    if fault["type"] == "json_invalid":
        return f"{fault['msg']}. {SHAPE}"
    if fault["type"] == "extra_forbidden" and len(place) == 1:
        return f"A request has no key {place[0]!r}. {SHAPE}"
    if fault["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(place[1], Parameters.model_fields, n=1, cutoff=0.8)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It may set {', '.join(Parameters.model_fields)}."
        return f"A request cannot set the parameter {place[1]!r}. {hint}"
    if place[:1] == ["parameters"] and len(place) > 1:
        description = Parameters.model_fields[place[1]].description
        return f"The parameter {place[1]!r} cannot take this value: {fault['msg']}. Its meaning: {description}"
    return f"{repr(place[0]) if place else 'The request'} is not of a form that the server takes. {SHAPE}"

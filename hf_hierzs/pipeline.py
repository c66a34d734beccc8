"""Texts in, label paths out."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from transformers import Pipeline

from .data.texts import input_text
from .models import Matcher, Runtime, load_matcher
from .models.cache import WeightCache
from .models.card import TASK
from .models.checkpoint_files import ACCESS_ARGUMENTS
from .models.saved_settings import UNREACHABLE_THRESHOLD
from .plan import Plan
from .scoring.decoding import decode_as, paths, ranked
from .scoring.route import chunk_size, probabilities
from .settings import ARGUMENTS, checked_arguments
from .taxonomy import Taxonomy
from .taxonomy.changes import changes

PUSH_ARGUMENTS = ("commit_message", "commit_description", "private", "token", "revision", "create_pr", "tags")


@dataclass(frozen=True)
class ModelRequest:
    """What `transformers.pipeline` was told about a model that is still to be loaded."""

    name: str
    options: dict[str, Any]
    device: Any
    dtype: Any


class ZeroShotHierarchicalPipeline(Pipeline):
    """Sorts texts into a label tree or DAG.

    >>> classify = pipeline("zero-shot-hierarchical-classification")
    >>> classify("I was charged twice, please send my money back", taxonomy={"Billing": ["Refund", "Invoice"]})

    An argument such as `taxonomy` or `threshold` goes to `pipeline(...)` or to the call, and the call wins. They are
    described in docs/pipeline.md.
    """

    # The matcher brings its tokenizer.
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = False

    def __init__(
        self,
        model: Any = None,
        tokenizer: Any = None,
        task: str = TASK,
        device: Any = None,
        prompts: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        self._loading = {"local_files_only": kwargs.pop("local_files_only", None)}
        for name in ("num_workers", "torch_dtype", "framework"):
            kwargs.pop(name, None)
        if isinstance(model, ModelRequest):
            kwargs.setdefault("dtype", model.dtype)
            self._loading = model.options
            model = model.name
        arguments = checked_arguments(kwargs)
        matcher = load_matcher(model, tokenizer=tokenizer, prompts=prompts, **self._loading)
        if "LOCAL_RANK" in os.environ and (device is None or str(device) == "cuda"):
            device = own_device()
        if device is not None and torch.distributed.is_available() and torch.distributed.is_initialized():
            # Transformers ignores `device` once there is a process group.
            matcher.to("cpu" if device == -1 or (isinstance(device, int) and not _has_accelerator()) else device)
        super().__init__(model=matcher, tokenizer=matcher.tokenizer, task=task, device=device)
        self._rerankers = WeightCache()
        self._arguments = arguments
        self._reported: set[object] = set()
        self._prepare(self._plan({}))

    @property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy used when a call gives none."""
        return self._plan({}).taxonomy

    @property
    def arguments(self) -> dict[str, Any]:
        """The value of each argument when a call leaves it out, as a call takes it. None leaves it to the model."""
        plan = self._plan({})
        values = {name: plan.value_of(name) for name in ARGUMENTS}
        values["rename"] = dict(values["rename"])
        if values["threshold"] == UNREACHABLE_THRESHOLD:
            values["threshold"] = None
        return values

    def __call__(self, inputs: Any, taxonomy: Any = None, **kwargs: Any) -> Any:
        """Classify one text (a dict comes back), a sequence of them (a list), or a stream (an iterator)."""
        kwargs.pop("num_workers", None)
        plan = self._plan(checked_arguments({"taxonomy": taxonomy, **kwargs}))
        self._prepare(plan)
        size = chunk_size(plan.restricted_taxonomy)
        if isinstance(inputs, Mapping | bytes) or hasattr(inputs, "columns") or hasattr(inputs, "column_names"):
            raise TypeError(f'Cannot classify a {type(inputs).__name__}. Pass strings, such as data["text"].')
        is_dataset = isinstance(inputs, torch.utils.data.Dataset)
        if isinstance(inputs, str) or not (is_dataset or isinstance(inputs, Iterable)):
            return self._classify([inputs], plan, 0)[0]
        if is_dataset and not isinstance(inputs, Iterable):
            return self._stream((inputs[i] for i in range(len(inputs))), plan, 1)
        if hasattr(inputs, "__len__") and not is_dataset:
            return list(self._stream(iter(inputs), plan, size))
        return self._stream(iter(inputs), plan, 1)

    def _stream(self, values: Iterator[Any], plan: Plan, size: int) -> Iterator[dict[str, Any]]:
        """Classify in chunks that grow from `size`, so that a stream's first results come at once."""
        done = 0
        while chunk := list(islice(values, size)):
            yield from self._classify(chunk, plan, done)
            done += len(chunk)
            size = min(2 * size, chunk_size(plan.restricted_taxonomy))

    def _classify(self, values: list[Any], plan: Plan, position: int) -> list[dict[str, Any]]:
        return self.postprocess(self._forward(self.preprocess(values, position=position), plan=plan), plan=plan)

    def _sanitize_parameters(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    def preprocess(self, values: list[Any], position: int = 0) -> dict[str, Any]:
        return {"values": values, "texts": [input_text(value, position + i) for i, value in enumerate(values)]}

    def _forward(self, inputs: dict[str, Any], plan: Plan) -> dict[str, Any]:
        texts = inputs["texts"]
        # A caller's autocast would round the logits and the cached label vectors; `dtype` sets the precision.
        with torch.autocast(self.device.type, enabled=False):
            scores = probabilities(
                self.model, texts, plan.restricted_taxonomy, plan.settings, plan.runtime, plan.reranker
            )
        return inputs | {"scores": scores, "cut": self.model.tokens.exceed(texts, self.model.limit(plan.settings))}

    def postprocess(self, outputs: dict[str, Any], plan: Plan) -> list[dict[str, Any]]:
        taxonomy, results = plan.restricted_taxonomy, []
        rows = zip(
            outputs["values"],
            outputs["scores"],
            decode_as(plan.settings, outputs["scores"], taxonomy),
            outputs["cut"],
            strict=True,
        )
        for value, scores, chosen, cut in rows:
            labels = ranked(chosen, scores, taxonomy)
            result = {
                "sequence": value,
                "labels": [taxonomy.ids[i] for i in labels],
                "scores": scores[labels].tolist(),
                "paths": [
                    {
                        "ids": [taxonomy.ids[i] for i in path],
                        "names": [taxonomy.names[i] for i in path],
                        "score": float(scores[path[-1]]),
                    }
                    for path in paths(chosen, scores, taxonomy)
                ],
            }
            if plan.return_all_scores:
                scored = np.flatnonzero(~np.isnan(scores))
                result["all_scores"] = dict(
                    zip((taxonomy.ids[i] for i in scored), scores[scored].tolist(), strict=True)
                )
            if plan.settings.target_precision is not None:
                result["needs_review"] = not labels
            if cut:
                result["truncated"] = True
            results.append(result)
        return results

    def _plan(self, call: Mapping[str, Any]) -> Plan:
        """A call's arguments override the pipeline's, which override the saved ones."""
        plan = Plan(self.model.taxonomy, self.model.settings, Runtime(stores_labels=True), self.model.reranker)
        plan = plan.overridden(self._arguments).overridden(call)
        return replace(plan, reranker=self._reranker(plan.reranker))

    def _reranker(self, source: Any) -> Matcher | None:
        if source is None or source is False:
            return None
        if isinstance(source, Pipeline):
            source = source.model
        options: dict[str, Any] = {name: self._loading.get(name) for name in ACCESS_ARGUMENTS}
        # Trust is given to the models that were named with it, and not to one that a later call names.
        if source == self._arguments.get("reranker"):
            options["trust_remote_code"] = self._loading.get("trust_remote_code")
        if isinstance(source, Matcher):
            matcher = load_matcher(source)
        else:
            key = source if isinstance(source, torch.nn.Module) else str(source)
            matcher = self._rerankers.get("rerankers", key, lambda: load_matcher(source, **options))
        return matcher if matcher.device == self.model.device else matcher.to(self.model.device)

    def _prepare(self, plan: Plan) -> None:
        """Refuse what cannot work before any slow work, and say once how a taxonomy differs from the one learned."""
        if plan.backend != "torch" and plan.backend not in self._reported:
            self._reported.add(plan.backend)
            warnings.warn(
                f"The backend {plan.backend!r} was no faster than the default engine, which runs in its place. Leave "
                "the argument out.",
                stacklevel=3,
            )
        if plan.taxonomy is None:
            return
        learned, key = self.model.learned, hash((plan.taxonomy, plan.settings.rename))
        if plan.restricted_taxonomy and learned is not None and key not in self._reported:
            report = changes(learned, plan.taxonomy, plan.settings.rename)
            self.model.check_labels(report)
            self._reported.add(key)
            if report["added"] or report["dropped"]:
                listed = "; ".join(f"{len(ids)} {name}{_sample(name, ids)}" for name, ids in report.items())
                warnings.warn(f"The taxonomy differs from the one the model learned: {listed}.", stacklevel=3)

    def taxonomy_changes(self, taxonomy: Any = None, rename: Mapping[str, str] | None = None) -> dict[str, list[str]]:
        """Return the ids that a taxonomy has `kept`, `added` and `dropped` since the model was fitted or trained."""
        plan = self._plan(checked_arguments({"taxonomy": taxonomy, "rename": rename}))
        before = self.model.learned or self.model.taxonomy
        if before is None or plan.taxonomy is None:
            raise ValueError("This model was not fitted, trained or saved with a taxonomy, so nothing has changed.")
        return changes(before, plan.taxonomy, plan.settings.rename)

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides a result: weights, taxonomy and arguments."""
        return self._plan({}).fingerprint(self.model)

    @property
    def precision(self) -> str:
        """What the encoder computes in on this machine, such as "bfloat16"."""
        return str(self._plan({}).runtime.compute_dtype(self.device)).removeprefix("torch.")

    def _with_model(self, matcher: Matcher, arguments: Iterable[str]) -> Self:
        """Return a copy that runs `matcher`, and keeps those of this pipeline's own arguments that are named."""
        other = copy.copy(self)
        other.model = matcher
        other._arguments = {name: value for name, value in self._arguments.items() if name in arguments}
        other._reported = self._reported & {self._plan({}).backend}
        return other

    def _as_format_1(self) -> Self:
        """Return the pipeline that the same checkpoints and arguments gave under format 1."""
        other = self._with_model(self.model.as_format_1(), ARGUMENTS)
        if reranker := self._plan({}).reranker:
            other._arguments["reranker"] = reranker.as_format_1()
        return other

    def save_pretrained(self, save_directory: Any, push_to_hub: bool = False, **kwargs: Any) -> None:
        """Save the weights with the taxonomy, arguments, any reranker and a model card.

        With `push_to_hub` they also go to `repo_id`, which by default is the folder's name.
        """
        self._model_to_save().save_pretrained(save_directory)
        if push_to_hub:
            options = {name: kwargs[name] for name in PUSH_ARGUMENTS if name in kwargs}
            self.push_to_hub(kwargs.get("repo_id") or Path(save_directory).resolve().name, **options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        commit_message: str | None = None,
        private: bool | None = None,
        token: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Upload what `save_pretrained` writes, in one commit. It also takes `revision`, `create_pr` and `tags`."""
        model = self._model_to_save()
        return model.push_to_hub(repo_id, commit_message=commit_message, private=private, token=token, **kwargs)

    def _model_to_save(self) -> Matcher:
        """Return the model with this pipeline's taxonomy, arguments and reranker as its own."""
        plan = self._plan({})
        settings = plan.settings
        if plan.taxonomy is not None:
            within = [plan.taxonomy.resolve(label) for label in settings.within]
            exclude = [plan.taxonomy.resolve(label) for label in settings.exclude]
            settings = settings.updated(within=within, exclude=exclude)
        return self.model.viewed_with(settings, plan.taxonomy, plan.reranker)


def _sample(name: str, ids: list[str]) -> str:
    return f" ({', '.join(ids[:3])}{', ...' if ids[3:] else ''})" if ids and name != "kept" else ""


def _has_accelerator() -> bool:
    return torch.accelerator.is_available()


def own_device() -> torch.device:
    """Return this process's GPU, or the CPU. Left alone, every process of a launcher would take the first GPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
        return torch.device("cpu")
    return torch.device(accelerator.type, int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count())

"""Texts in, label paths out."""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import HfApi
from transformers import Pipeline

from . import scoring
from .arguments import as_text, checked_arguments
from .decoding import paths, ranked
from .matchers import Matcher, Runtime, load_matcher, saving
from .plan import Plan
from .taxonomy import Taxonomy
from .taxonomy.changes import changes

TASK = "zero-shot-hierarchical-classification"
PUSH_ARGUMENTS = ("commit_message", "commit_description", "private", "token", "revision", "create_pr")


class ZeroShotHierarchicalPipeline(Pipeline):
    """Sorts texts into a label tree or DAG.

    >>> classify = pipeline("zero-shot-hierarchical-classification")
    >>> classify("I was charged twice, please send my money back", taxonomy={"Billing": ["Refund", "Invoice"]})

    Each of these goes to `pipeline(...)` or to the call, and the call wins: `taxonomy` (or `candidate_labels`),
    `threshold`, `decoding`, `rollback_thresholds`, `multi_label`, `hypothesis_template`, `return_all_scores`,
    `within`, `exclude`, `rename`, `max_length`, `reranker`, `shortlist`, `backend`, `dtype` and `batch_size`.
    They are described in docs/pipeline.md.
    """

    # The matcher brings its tokenizer.
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = False

    def __init__(
        self, model: Any = None, tokenizer: Any = None, task: str = TASK, device: Any = None, **kwargs: Any
    ) -> None:
        if isinstance(model, Exception):
            raise model
        self._hub = {"local_files_only": kwargs.pop("local_files_only", None)}
        for name in ("num_workers", "torch_dtype", "framework"):
            kwargs.pop(name, None)
        arguments = checked_arguments(kwargs)
        matcher = load_matcher(model, tokenizer=tokenizer)
        if "LOCAL_RANK" in os.environ and (device is None or str(device) == "cuda"):
            device = _own_device()
        if device is not None and torch.distributed.is_available() and torch.distributed.is_initialized():
            # Transformers ignores `device` once there is a process group.
            matcher.to("cpu" if device == -1 or (isinstance(device, int) and not _has_accelerator()) else device)
        super().__init__(model=matcher, tokenizer=matcher.tokenizer, task=task, device=device)
        self._rerankers: dict[str, Matcher] = {}
        self._arguments = arguments
        self._reported: set[int] = set()
        self._prepare(self._plan({}))

    @property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy used when a call gives none."""
        return self._plan({}).taxonomy

    def __call__(self, inputs: Any, taxonomy: Any = None, **kwargs: Any) -> Any:
        """Classify one text (a dict comes back), a sequence of them (a list), or a stream (an iterator)."""
        kwargs.pop("num_workers", None)
        plan = self._plan(checked_arguments({"taxonomy": taxonomy, **kwargs}))
        self._prepare(plan)
        size = scoring.chunk_size(plan.labels)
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
            size = min(2 * size, scoring.chunk_size(plan.labels))

    def _classify(self, values: list[Any], plan: Plan, position: int) -> list[dict[str, Any]]:
        return self.postprocess(self._forward(self.preprocess(values, position=position), plan=plan), plan=plan)

    def _sanitize_parameters(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    def preprocess(self, values: list[Any], position: int = 0) -> dict[str, Any]:
        return {"values": values, "texts": [as_text(value, position + i) for i, value in enumerate(values)]}

    def _forward(self, inputs: dict[str, Any], plan: Plan) -> dict[str, Any]:
        texts = inputs["texts"]
        # A caller's autocast would round the logits and the cached label vectors; `dtype` sets the precision.
        with torch.autocast(self.device.type, enabled=False):
            scores = scoring.probabilities(self.model, texts, plan.labels, plan.settings, plan.runtime, plan.reranker)
        return inputs | {"scores": scores, "cut": self.model.tokens.exceed(texts, self.model.limit(plan.settings))}

    def postprocess(self, outputs: dict[str, Any], plan: Plan) -> list[dict[str, Any]]:
        taxonomy, results = plan.labels, []
        rows = zip(outputs["values"], outputs["scores"], plan.decode(outputs["scores"]), outputs["cut"], strict=True)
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
        """Lay the call's arguments over the pipeline's, and those over what the model saved."""
        plan = Plan(self.model.taxonomy, self.model.settings, Runtime(stores_labels=True), self.model.reranker)
        plan = plan.overridden(self._arguments).overridden(call)
        return replace(plan, reranker=self._reranker(plan.reranker))

    def _reranker(self, source: Any) -> Matcher | None:
        if source is None or source is False:
            return None
        if isinstance(source, str | os.PathLike):
            with self.model.cache.lock:
                if str(source) not in self._rerankers:
                    self._rerankers[str(source)] = load_matcher(source, **self._hub)
            source = self._rerankers[str(source)]
        matcher = load_matcher(source.model if isinstance(source, Pipeline) else source)
        return matcher if matcher.device == self.model.device else matcher.to(self.model.device)

    def _prepare(self, plan: Plan) -> None:
        """Refuse what cannot work before any slow work, and say once how a taxonomy differs from the one learned."""
        plan.runtime.check(self.device)
        if plan.taxonomy is None:
            return
        learned, key = self.model.learned, hash((plan.taxonomy, plan.settings.rename))
        if plan.labels and learned is not None and key not in self._reported:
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
        plan = self._plan({})
        digest = hashlib.sha256(repr((plan.taxonomy and plan.taxonomy.fingerprint, plan.settings)).encode())
        digest.update(repr((plan.runtime.dtype, plan.runtime.backend, plan.return_all_scores)).encode())
        for matcher in filter(None, (self.model, plan.reranker)):
            digest.update(repr((matcher.options, matcher.settings)).encode())
            for tensor in matcher.state_dict().values():
                digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    def save_pretrained(self, save_directory: Any, push_to_hub: bool = False, **kwargs: Any) -> None:
        """Save the weights with the taxonomy, arguments, any reranker and a model card.

        With `push_to_hub` they also go to `repo_id`, which by default is the folder's name.
        """
        self._save(save_directory, None)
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
        """Upload what `save_pretrained` writes, in one commit. `revision`, `create_pr` and the like are passed on."""
        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if kwargs.get("revision") and not kwargs.get("create_pr"):
            api.create_branch(repo_id, branch=kwargs["revision"], exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            self._save(folder, repo_id)
            message = commit_message or "Upload a hierarchical classifier"
            return api.upload_folder(repo_id=repo_id, folder_path=folder, commit_message=message, **kwargs)

    def _save(self, folder: Any, repo_id: str | None) -> None:
        from .cards import write_model_card

        plan = self._plan({})
        settings = plan.settings
        if plan.taxonomy is not None:
            resolve = plan.taxonomy.resolve
            settings = settings.updated(
                within=[*map(resolve, settings.within)], exclude=[*map(resolve, settings.exclude)]
            )
        view = self.model.viewed_with(settings, plan.taxonomy, plan.reranker)
        if (readme := Path(folder, "README.md")).is_file() and not _is_our_card(readme):
            warnings.warn(f"{readme} is not a card of this package, so it is kept and none is written.", stacklevel=3)
            saving.save(view, folder)
        else:
            saving.save(view, folder, lambda staging: write_model_card(staging, view, repo_id=repo_id))


def _is_our_card(readme: Path) -> bool:
    """Say whether the front matter has the task among its tags."""
    before, metadata, *_ = *readme.read_bytes().split(b"---", 2), b""
    return not before and TASK.encode() in metadata


def _sample(name: str, ids: list[str]) -> str:
    return f" ({', '.join(ids[:3])}{', ...' if ids[3:] else ''})" if ids and name != "kept" else ""


def _has_accelerator() -> bool:
    return torch.accelerator.is_available()


def _own_device() -> torch.device:
    """Under a launcher, return this process's GPU; left alone, every process would take the first."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
        return torch.device("cpu")
    return torch.device(accelerator.type, int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())

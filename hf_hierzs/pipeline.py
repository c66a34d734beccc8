"""Texts in, label paths out."""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from huggingface_hub import HfApi
from transformers import Pipeline

from . import scoring
from .arguments import as_text, checked_arguments
from .decoding import decode, paths, ranked
from .matchers import Matcher, Runtime, Settings, load_matcher, saving
from .taxonomy import Taxonomy
from .taxonomy.changes import changes

TASK = "zero-shot-hierarchical-classification"


@dataclass(frozen=True)
class Job:
    """Everything that one call needs. Calls share nothing that changes, so threads cannot disturb each other."""

    taxonomy: Taxonomy | None
    settings: Settings
    runtime: Runtime
    reranker: Matcher | None
    return_all_scores: bool = False

    @property
    def labels(self) -> Taxonomy:
        """The part of the taxonomy that `within` and `exclude` leave."""
        if self.taxonomy is None:
            raise ValueError(
                'There is no taxonomy to classify into. Pass one, as in taxonomy={"Billing": ["Refund", "Invoice"]}, '
                "to pipeline(...) or to the call."
            )
        return _restricted(self.taxonomy, self.settings.within, self.settings.exclude)

    def decode(self, scores: np.ndarray) -> np.ndarray:
        settings = self.settings
        return decode(
            scores,
            self.labels,
            threshold="auto" if settings.threshold is None else settings.threshold,
            decoding=settings.decoding,
            rollback_thresholds=settings.rollback_thresholds,
            multi_label=settings.multi_label,
        )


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
        device = _own_device() if device is None and "LOCAL_RANK" in os.environ else device
        if device is not None and torch.distributed.is_available() and torch.distributed.is_initialized():
            # Transformers ignores `device` once there is a process group.
            matcher.to("cpu" if device == -1 or (isinstance(device, int) and not _has_accelerator()) else device)
        super().__init__(model=matcher, tokenizer=matcher.tokenizer, task=task, device=device)
        self._rerankers: dict[str, Matcher] = {}
        self._arguments = arguments
        self._reported: set[int] = set()
        self._prepare(self._job({}))

    @property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy used when a call gives none."""
        return self._job({}).taxonomy

    def __call__(self, inputs: Any, taxonomy: Any = None, **kwargs: Any) -> Any:
        """Classify one text (a dict comes back), a sequence of them (a list), or a stream (an iterator)."""
        kwargs.pop("num_workers", None)
        job = self._job(checked_arguments({"taxonomy": taxonomy, **kwargs}))
        self._prepare(job)
        size = scoring.chunk_size(job.labels)
        if isinstance(inputs, Mapping | bytes) or hasattr(inputs, "columns") or hasattr(inputs, "column_names"):
            raise TypeError(f'Cannot classify a {type(inputs).__name__}. Pass strings, such as data["text"].')
        is_dataset = isinstance(inputs, torch.utils.data.Dataset)
        if isinstance(inputs, str) or not (is_dataset or isinstance(inputs, Iterable)):
            return self._classify([inputs], job, 0)[0]
        if is_dataset and not isinstance(inputs, Iterable):
            return self._stream((inputs[i] for i in range(len(inputs))), job, 1)
        if hasattr(inputs, "__len__") and not is_dataset:
            return list(self._stream(iter(inputs), job, size))
        return self._stream(iter(inputs), job, 1)

    def _stream(self, values: Iterator[Any], job: Job, size: int) -> Iterator[dict[str, Any]]:
        """Classify in chunks that grow from `size`, so that a stream's first results come at once."""
        done = 0
        while chunk := list(islice(values, size)):
            yield from self._classify(chunk, job, done)
            done += len(chunk)
            size = min(2 * size, scoring.chunk_size(job.labels))

    def _classify(self, values: list[Any], job: Job, position: int) -> list[dict[str, Any]]:
        return self.postprocess(self._forward(self.preprocess(values, position=position), job=job), job=job)

    def _sanitize_parameters(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    def preprocess(self, values: list[Any], position: int = 0) -> dict[str, Any]:
        return {"values": values, "texts": [as_text(value, position + i) for i, value in enumerate(values)]}

    def _forward(self, inputs: dict[str, Any], job: Job) -> dict[str, Any]:
        texts = inputs["texts"]
        scores = scoring.probabilities(self.model, texts, job.labels, job.settings, job.runtime, job.reranker)
        return inputs | {"scores": scores, "cut": self.model.tokens.exceed(texts, self.model.limit(job.settings))}

    def postprocess(self, outputs: dict[str, Any], job: Job) -> list[dict[str, Any]]:
        taxonomy, results = job.labels, []
        rows = zip(outputs["values"], outputs["scores"], job.decode(outputs["scores"]), outputs["cut"], strict=True)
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
            if job.return_all_scores:
                scored = np.flatnonzero(~np.isnan(scores))
                result["all_scores"] = dict(
                    zip((taxonomy.ids[i] for i in scored), scores[scored].tolist(), strict=True)
                )
            if job.settings.target_precision is not None:
                result["needs_review"] = not labels
            if cut:
                result["truncated"] = True
            results.append(result)
        return results

    def _job(self, call: Mapping[str, Any]) -> Job:
        """Lay the call's arguments over the pipeline's, and those over what the model saved."""
        job = Job(self.model.taxonomy, self.model.settings, Runtime(), self.model.reranker)
        for arguments in (self._arguments, call):
            if job.taxonomy is not None and arguments.get("taxonomy", job.taxonomy) != job.taxonomy:
                # These name labels of the taxonomy that has just been replaced.
                job = replace(job, settings=job.settings.updated(within=(), exclude=()))
            job = replace(
                job,
                **_fields_of(Job, arguments),
                settings=job.settings.updated(**_fields_of(Settings, arguments)),
                runtime=replace(job.runtime, **_fields_of(Runtime, arguments)),
            )
        return replace(job, reranker=self._reranker(job.reranker))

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

    def _prepare(self, job: Job) -> None:
        """Refuse what cannot work before any slow work, and say once how a taxonomy differs from the one learned."""
        job.runtime.check(self.device)
        if job.taxonomy is None:
            return
        learned, key = self.model.learned, hash((job.taxonomy, job.settings.rename))
        if job.labels and learned is not None and key not in self._reported:
            report = changes(learned, job.taxonomy, job.settings.rename)
            self.model.check_labels(report)
            self._reported.add(key)
            if report["added"] or report["dropped"]:
                listed = "; ".join(f"{len(ids)} {name}{_sample(name, ids)}" for name, ids in report.items())
                warnings.warn(f"The taxonomy differs from the one the model learned: {listed}.", stacklevel=3)

    def taxonomy_changes(self, taxonomy: Any = None, rename: Mapping[str, str] | None = None) -> dict[str, list[str]]:
        """Return the ids that a taxonomy has `kept`, `added` and `dropped` since the model was fitted or trained."""
        job = self._job(checked_arguments({"taxonomy": taxonomy, "rename": rename}))
        before = self.model.learned or self.model.taxonomy
        if before is None or job.taxonomy is None:
            raise ValueError("This model was not fitted, trained or saved with a taxonomy, so nothing has changed.")
        return changes(before, job.taxonomy, job.settings.rename)

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides a result: weights, taxonomy and arguments."""
        job = self._job({})
        digest = hashlib.sha256(repr((job.taxonomy and job.taxonomy.fingerprint, job.settings)).encode())
        digest.update(repr((job.runtime.dtype, job.runtime.backend)).encode())
        for matcher in filter(None, (self.model, job.reranker)):
            digest.update(repr((matcher.options, matcher.settings)).encode())
            for tensor in matcher.state_dict().values():
                digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        """Save the weights with the taxonomy, arguments, any reranker and a model card."""
        self._save(save_directory, None)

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

        job = self._job({})
        settings = job.settings
        if job.taxonomy is not None:
            resolve = job.taxonomy.resolve
            settings = settings.updated(
                within=[*map(resolve, settings.within)], exclude=[*map(resolve, settings.exclude)]
            )
        view = self.model.viewed_with(settings, job.taxonomy, job.reranker)
        saving.save(view, folder, lambda staging: write_model_card(staging, view, repo_id=repo_id))


def _fields_of(kind: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: arguments[field.name] for field in fields(kind) if field.name in arguments}


def _sample(name: str, ids: list[str]) -> str:
    return f" ({', '.join(ids[:3])}{', ...' if ids[3:] else ''})" if ids and name != "kept" else ""


@lru_cache(maxsize=8)
def _restricted(taxonomy: Taxonomy, within: tuple[Any, ...], exclude: tuple[Any, ...]) -> Taxonomy:
    if not within and not exclude:
        return taxonomy
    kept = np.ones(len(taxonomy), dtype=bool)
    if within:
        roots = taxonomy.mask(within)
        kept = taxonomy.with_descendants(roots) | taxonomy.with_ancestors(roots)
    kept &= ~taxonomy.with_descendants(taxonomy.mask(exclude))
    if not kept.any():
        raise ValueError("within and exclude leave no label to choose from. Exclude less.")
    return taxonomy.subset(kept)


def _has_accelerator() -> bool:
    return torch.accelerator.is_available()


def _own_device() -> torch.device:
    """Under a launcher, return this process's GPU; left alone, every process would take the first."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
        return torch.device("cpu")
    return torch.device(accelerator.type, int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())

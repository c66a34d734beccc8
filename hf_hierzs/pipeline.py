"""Texts in, label paths out."""

import copy
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, islice, repeat
from pathlib import Path
from typing import Any, Self

import torch
from transformers import Pipeline

from .data.columns import Names
from .data.texts import input_text
from .models import Matcher, Runtime, Settings, load_matcher
from .models.cache import WeightCache
from .models.card import TASK
from .models.checkpoint_files import ACCESS_ARGUMENTS
from .models.saved_settings import UNREACHABLE_THRESHOLD
from .plan import Plan
from .registration import ModelRequest, own_device, register
from .scoring.judging import Judge
from .scoring.results import Result, build_results
from .scoring.route import MULTILINGUAL_ADVICE, Scores, chunk_size, score_texts
from .settings import ARGUMENTS, checked_arguments, is_per_text
from .tables import evaluate_on, label_table
from .taxonomy import Taxonomy
from .taxonomy.changes import changes
from .taxonomy.messages import some

PUSH_ARGUMENTS = ("commit_message", "commit_description", "private", "token", "revision", "create_pr", "tags")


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
        # The pipeline's own reranker is held, so that a copy or a pickle need not find its files again.
        self._own_reranker: dict[str, Matcher] = {}
        if isinstance(reranker := arguments.get("reranker"), str | os.PathLike):
            # Trust is given to the models that were named with it, and not to one that a later call names.
            self._own_reranker[str(reranker)] = self._load_reranker(reranker, self._loading.get("trust_remote_code"))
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
        if isinstance(inputs, Mapping | bytes) or hasattr(inputs, "columns") or hasattr(inputs, "column_names"):
            raise TypeError(
                f'Cannot classify a {type(inputs).__name__}. Pass strings, such as data["text"], or use label(data).'
            )
        is_dataset = isinstance(inputs, torch.utils.data.Dataset)
        is_single = isinstance(inputs, str) or not (is_dataset or isinstance(inputs, Iterable))
        values = [inputs] if is_single else inputs
        count = len(values) if hasattr(values, "__len__") else None
        if is_dataset and not isinstance(inputs, Iterable):
            values = (inputs[i] for i in range(len(inputs)))

        kwargs.pop("num_workers", None)
        within = kwargs.pop("within", None)
        within = list(within) if isinstance(within, Iterator) else within
        per_text = is_per_text(within)
        plan = self._plan(checked_arguments({"taxonomy": taxonomy, "within": None if per_text else within, **kwargs}))
        self._prepare(plan)
        size = chunk_size(plan.restricted_taxonomy)
        planned = _paired(values, plan.for_each_text(within), count) if per_text else zip(values, repeat(plan))
        if is_dataset or count is None:
            return self._stream(planned, 1, size)
        results = list(self._stream(planned, size, size))
        return results[0] if is_single else results

    def _stream(self, planned: Iterator[tuple[Any, Plan]], size: int, max_size: int) -> Iterator[Result]:
        """Classify in chunks that grow from `size`, so that a stream's first results come at once."""
        done = 0
        while chunk := list(islice(planned, size)):
            yield from self._classify(chunk, done)
            done += len(chunk)
            size = min(2 * size, max_size)

    def _classify(self, chunk: list[tuple[Any, Plan]], position: int) -> list[Result]:
        """Classify values that each come with a plan. Those that share a plan are scored together."""
        inputs = self.preprocess([value for value, _ in chunk], position=position)
        groups: dict[int, list[int]] = defaultdict(list)
        for i, (_, plan) in enumerate(chunk):
            groups[id(plan)].append(i)
        results: dict[int, Result] = {}
        for members in groups.values():
            plan = chunk[members[0]][1]
            some = inputs | {key: [inputs[key][i] for i in members] for key in ("values", "texts")}
            results.update(zip(members, self.postprocess(self._forward(some, plan=plan), plan=plan), strict=True))
        return [results[i] for i in range(len(chunk))]

    def _sanitize_parameters(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    # Subclasses override these three steps, so the keys that they pass to each other stay.
    def preprocess(self, values: list[Any], position: int = 0) -> dict[str, Any]:
        return {"values": values, "texts": [input_text(value, position + i) for i, value in enumerate(values)]}

    def _forward(self, inputs: dict[str, Any], plan: Plan) -> dict[str, Any]:
        scored = self._score(inputs["texts"], plan)
        return inputs | {"scores": scored.probabilities, "scored": scored}

    def postprocess(self, outputs: dict[str, Any], plan: Plan) -> list[Result]:
        scored = outputs["scored"]._replace(probabilities=outputs["scores"])
        results = build_results(scored, plan.restricted_taxonomy, plan.settings, plan.return_all_scores)
        if plan.judge is not None:
            self._judge(plan.judge, plan).revise(results, outputs["texts"], scored, plan.judge_below)
        return [{"sequence": value, **result} for value, result in zip(outputs["values"], results, strict=True)]

    def _score(self, texts: list[str], plan: Plan) -> Scores:
        # A caller's autocast would round the logits and the cached label vectors; `dtype` sets the precision.
        with torch.autocast(self.device.type, enabled=False):
            return score_texts(self.model, texts, plan.restricted_taxonomy, plan.settings, plan.runtime, plan.reranker)

    def _judge(self, chooser: Any, plan: Plan) -> Judge:
        return Judge(chooser, plan.restricted_taxonomy, plan.settings, lambda texts: self._score(texts, plan))

    def label(self, table: Any, text_column: Names = None, within_column: str | None = None, **kwargs: Any) -> Any:
        """Return a copy of a DataFrame or a Dataset with the columns that `hierzs classify` adds.

        `text_column` is found if it is obvious; several are joined. `within_column` holds each row's `within`.
        `kwargs` are those of a call.
        """
        return label_table(self, table, text_column, within_column, kwargs)

    def evaluate(self, data: Any, **kwargs: Any) -> dict[str, float]:
        """Return the metrics that `hierzs evaluate --json` prints, for texts with gold labels in any form `fit` takes.

        `kwargs` are `split`, `text_column`, `label_column`, `skip_unknown`, `unseen`, `gold_labels_only`,
        `harmonic_macro_f1`, and those of a call.
        """
        return evaluate_on(self, data, **kwargs)

    def _plan(self, call: Mapping[str, Any]) -> Plan:
        """A call's arguments override the pipeline's, which override the saved ones."""
        plan = Plan(self.model.taxonomy, self.model.settings, Runtime(stores_labels=True), self.model.reranker)
        plan = plan.overridden(self._arguments).overridden(call).with_precision_for(self.model)
        return replace(plan, reranker=self._reranker(plan.reranker))

    def _reranker(self, source: Any) -> Matcher | None:
        if source is None or source is False:
            return None
        if isinstance(source, Pipeline):
            source = source.model
        if isinstance(source, Matcher):
            matcher = load_matcher(source)
        else:
            key: Any = source if isinstance(source, torch.nn.Module) else str(source)
            own = self._own_reranker.get(key)
            matcher = own or self._rerankers.get("rerankers", key, lambda: self._load_reranker(source))
        return matcher if matcher.device == self.model.device else matcher.to(self.model.device)

    def _load_reranker(self, source: Any, trust_remote_code: Any = None) -> Matcher:
        access: dict[str, Any] = {name: self._loading.get(name) for name in ACCESS_ARGUMENTS}
        return load_matcher(source, trust_remote_code=trust_remote_code, **access)

    def _prepare(self, plan: Plan) -> None:
        """Refuse what cannot work before any slow work, and give each warning once."""
        if plan.backend != "torch" and plan.backend not in self._reported:
            self._reported.add(plan.backend)
            warnings.warn(
                f"The backend {plan.backend!r} was no faster than the default engine, which runs in its place. Leave "
                "the argument out.",
                stacklevel=3,
            )
        if plan.taxonomy is None:
            return
        plan.check()
        key = hash((plan.taxonomy, plan.settings.rename))
        if key not in self._reported:
            self._report_on_labels(plan.taxonomy, plan.settings)
            self._reported.add(key)

    def _report_on_labels(self, taxonomy: Taxonomy, settings: Settings) -> None:
        """Warn of labels that the model cannot read, and say how the taxonomy differs from the one it learned."""
        if settings.rejects_unreadable:
            unreadable = list(compress(taxonomy.names, self.model.tokens.unreadable(taxonomy.names)))
            if unreadable:
                warnings.warn(f"The model cannot read {some(unreadable)}. {MULTILINGUAL_ADVICE}", stacklevel=4)
        if self.model.learned is None:
            return
        report = changes(self.model.learned, taxonomy, settings.rename)
        self.model.check_labels(report)
        if report["added"] or report["dropped"]:
            listed = "; ".join(f"{len(ids)} {name}{_sample(name, ids)}" for name, ids in report.items())
            warnings.warn(f"The taxonomy differs from the one the model learned: {listed}.", stacklevel=4)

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


def _paired(values: Iterable[Any], plans: list[Plan], count: int | None) -> Iterator[tuple[Any, Plan]]:
    if count is not None and count != len(plans):
        raise ValueError(
            f"within has {len(plans):,} lists for {count:,} texts. Give one list of labels for all, or one for each."
        )
    return zip(values, plans, strict=True)


def _sample(name: str, ids: list[str]) -> str:
    return f" ({', '.join(ids[:3])}{', ...' if ids[3:] else ''})" if ids and name != "kept" else ""


def _has_accelerator() -> bool:
    return torch.accelerator.is_available()


register(ZeroShotHierarchicalPipeline)

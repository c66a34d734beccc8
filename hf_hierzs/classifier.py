"""The typed core: documents in, results out. The pipeline, commands, server, pages and fitting all stand on it."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice, repeat
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch

from .data.columns import Names
from .data.texts import input_text
from .devices import resolved_device
from .models import Matcher, Runtime, Settings, load_matcher
from .plan import Plan
from .rerankers import RerankerLoader
from .scoring.explain import explain_results
from .scoring.judging import Judge
from .scoring.languages import MultilingualDefault, choose_encoder
from .scoring.results import Result, build_results
from .scoring.route import MULTILINGUAL_ADVICE, Reading, Scores, chunk_size, prepared, read_texts
from .settings import ARGUMENTS, checked_arguments, is_per_text
from .store.saved_settings import UNREACHABLE_THRESHOLD
from .tables import evaluate_on, label_table
from .taxonomy import Taxonomy
from .taxonomy.changes import changes
from .taxonomy.messages import some

PUSH_ARGUMENTS = ("commit_message", "commit_description", "private", "token", "revision", "create_pr", "tags")


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A matcher with its taxonomy and arguments. It never changes: `with_arguments` and `with_matcher` give copies.

    >>> classifier = Classifier.load(taxonomy={"Billing": ["Refund", "Invoice"]})
    >>> classifier("I was charged twice, please send my money back")["labels"]
    ['Billing', 'Billing > Refund']
    """

    matcher: Matcher
    plan: Plan
    _rerankers: RerankerLoader
    _multilingual: MultilingualDefault
    _warned_of: set[int] = field(default_factory=set)

    @classmethod
    def load(
        cls,
        model: Any = None,
        *,
        tokenizer: Any = None,
        prompts: Mapping[str, str] | None = None,
        device: Any = None,
        loading: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> Self:
        """Load a Hub id, a folder or a model. With none, each text is read by an encoder that suits its language.

        `loading` holds arguments of `from_pretrained`, such as `revision`. `arguments` are those of the pipeline.
        """
        checked = checked_arguments(arguments)
        loading = dict(loading or {})
        matcher = load_matcher(model, tokenizer=tokenizer, prompts=prompts, **loading)
        matcher.to(resolved_device(device, matcher.device))
        if model is None:
            matcher.update(routes_languages=True)
        rerankers = RerankerLoader(loading, trusted=checked.get("reranker"))
        return cls(matcher, Plan.of(matcher), rerankers, MultilingualDefault(loading))._with_checked(checked)

    @property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy used when a call gives none."""
        return self.plan.taxonomy

    @property
    def restricted_taxonomy(self) -> Taxonomy:
        """The part of the taxonomy that `within` and `exclude` leave. Scores are in its order."""
        return self.plan.restricted_taxonomy

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def runtime(self) -> Runtime:
        return self.plan.runtime

    @property
    def reranker(self) -> Matcher | None:
        return self.plan.reranker

    @property
    def device(self) -> torch.device:
        return self.matcher.device

    @property
    def arguments(self) -> dict[str, Any]:
        """The value of each argument when a call leaves it out, as a call takes it. None leaves it to the model."""
        values = {name: self.plan.value_of(name) for name in ARGUMENTS}
        successors = defaultdict(list)
        for old, new in values["rename"]:
            successors[old].append(new)
        values["rename"] = {old: new if len(new) > 1 else new[0] for old, new in successors.items()}
        if values["threshold"] == UNREACHABLE_THRESHOLD:
            values["threshold"] = None
        return values

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides a result: weights, taxonomy and arguments."""
        return self.plan.fingerprint(self.matcher)

    @property
    def precision(self) -> str:
        """What the encoder computes in on this machine, such as "bfloat16"."""
        return str(self.runtime.compute_dtype(self.device)).removeprefix("torch.")

    @property
    def coverage(self) -> Any:
        """A DataFrame of the `coverage` and `threshold` that `fit` found for each `precision`, or None before."""
        import pandas

        rows = self.settings.coverage
        return pandas.DataFrame(rows, columns=["precision", "coverage", "threshold"], dtype=float) if rows else None

    @property
    def classifier(self) -> Self:
        return self

    def with_classifier(self, classifier: "Classifier") -> "Classifier":
        return classifier

    def with_arguments(self, **arguments: Any) -> Self:
        """Return a copy in which these arguments of the pipeline override its own."""
        return self._with_checked(checked_arguments(arguments))

    def with_settings(self, **fields: Any) -> Self:
        """Return a copy with fields of `settings` changed. They are not checked, and None is a value."""
        return replace(self, plan=replace(self.plan, settings=self.settings.updated(**fields)))

    def with_matcher(self, matcher: Matcher) -> Self:
        """Return a copy that runs `matcher` with the matcher's own settings, taxonomy and reranker.

        The arguments that are never saved stay, and so do kept vectors: the encoder must then be the same.
        """
        plan = Plan.of(matcher).overridden(self.plan.unsaved_arguments | {"encoded": self.runtime.encoded})
        return replace(self, matcher=matcher, plan=plan.with_precision_for(matcher), _warned_of=set())

    def with_one_encoder(self, texts: Sequence[str]) -> Self:
        """Return a copy with the one encoder that is to learn from `texts`. If there was a choice, say what it was."""
        cleaned = prepared(texts, self.settings)
        taxonomy = self.restricted_taxonomy
        matcher, settings = choose_encoder(self.matcher, self._multilingual, cleaned, taxonomy, self.settings)
        if self.settings.routes_languages:
            print(f"The encoder for these texts and labels is {settings.base_model}.", file=sys.stderr)
        chosen = self.with_matcher(matcher.viewed_with(settings, self.taxonomy, self.reranker))
        if matcher is not self.matcher and self.runtime.encoded is not None:
            return chosen.keeping_vectors({})
        return chosen

    def keeping_vectors(self, vectors: dict[Any, torch.Tensor] | None) -> Self:
        """Return a copy that encodes each text only once, and keeps its vector in `vectors`. None keeps none."""
        return replace(self, plan=self.plan.overridden({"encoded": vectors}))

    def _with_checked(self, arguments: Mapping[str, Any]) -> Self:
        """Refuse what cannot work before any slow work, and give each warning once."""
        plan = self.plan.overridden(arguments).with_precision_for(self.matcher)
        plan = replace(plan, reranker=self._rerankers.load(plan.reranker, self.device))
        plan.check()
        key = hash((plan.taxonomy, plan.settings.rename))
        if plan.taxonomy is not None and key not in self._warned_of:
            _warn_of_labels(self.matcher, plan.taxonomy, plan.settings)
            self._warned_of.add(key)
        if voiding := self.plan.voiding_changes(plan):
            warnings.warn(
                f"The target precision was shown for another {voiding[0]}, so it may not hold. Fit it again with this "
                "one.",
                stacklevel=4,
            )
        return replace(self, plan=plan)

    def score(self, texts: Sequence[str], progress: Callable[[int], object] | None = None) -> Scores:
        """Return the probability of each label of `restricted_taxonomy` for each text."""
        return self.read(prepared(texts, self.settings), progress).scores(self.settings)

    def read(self, texts: Sequence[str], progress: Callable[[int], object] | None = None) -> Reading:
        """Run the models on texts that are cleaned already."""
        taxonomy = self.restricted_taxonomy
        # A caller's autocast would round the logits and the cached label vectors; `dtype` sets the precision.
        with torch.autocast(self.device.type, enabled=False):
            return read_texts(
                self.matcher, texts, taxonomy, self.settings, self.runtime, self.reranker, progress, self._multilingual
            )

    def vectors(self, texts: Sequence[str]) -> np.ndarray | None:
        """Return `[texts, size]` vectors whose cosines say how alike the texts are, if the matcher has any."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            vectors = self.matcher.text_vectors(prepared(texts, self.settings), self.settings, self.runtime)
        return None if vectors is None else vectors.float().cpu().numpy()

    def classify(self, texts: Sequence[str]) -> list[Result]:
        """Return each text's result, without `sequence`. All the scores are held at once, so give a chunk at a time."""
        scored = self.score(texts)
        results = build_results(scored, self.restricted_taxonomy, self.settings, self.plan.return_all_scores)
        if self.plan.judge is not None:
            self.judge_with(self.plan.judge).revise(results, texts, scored, self.plan.judge_below)
        if self.plan.explain:
            for result, why in zip(results, self._explanations(texts, results, scored), strict=True):
                result["why"] = why
        return results

    def _explanations(self, texts: Sequence[str], results: list[Result], scored: Scores) -> Sequence[Any]:
        cleaned, taxonomy, settings = prepared(texts, self.settings), self.restricted_taxonomy, self.settings
        models = (self.runtime, self.reranker, self._multilingual)
        with torch.autocast(self.device.type, enabled=False):
            return explain_results(self.matcher, cleaned, results, scored, taxonomy, settings, *models)

    def judge_with(self, chooser: Any) -> Judge:
        """Return what asks an LLM or a function to choose among this classifier's suggestions."""
        return Judge(chooser, self.restricted_taxonomy, self.settings, self.score)

    def __call__(self, inputs: Any, taxonomy: Any = None, **arguments: Any) -> Any:
        """Classify one text (a dict comes back), a sequence of them (a list), or a stream (an iterator).

        A text is a string, or a dict of fields.
        """
        _refuse_tables(inputs)
        is_dataset = isinstance(inputs, torch.utils.data.Dataset)
        is_single = isinstance(inputs, str | Mapping) or not (is_dataset or isinstance(inputs, Iterable))
        values = [inputs] if is_single else inputs
        count = len(values) if hasattr(values, "__len__") else None
        if is_dataset and not isinstance(inputs, Iterable):
            values = (inputs[i] for i in range(len(inputs)))

        within = arguments.pop("within", None)
        within = list(within) if isinstance(within, Iterator) else within
        per_text = is_per_text(within)
        checked = checked_arguments({"taxonomy": taxonomy, "within": None if per_text else within, **arguments})
        classifier = self._with_checked(checked) if checked else self
        size = chunk_size(classifier.restricted_taxonomy)
        plans = classifier.plan.for_each_text(within, count) if per_text else repeat(classifier.plan)
        planned = zip(values, plans, strict=per_text)
        if is_dataset or count is None:
            return self._stream(planned, 1, size)
        results = list(self._stream(planned, size, size))
        return results[0] if is_single else results

    def _stream(self, planned: Iterator[tuple[Any, Plan]], size: int, max_size: int) -> Iterator[Result]:
        """Classify in chunks that grow from `size`, so that a stream's first results come at once."""
        done = 0
        while chunk := list(islice(planned, size)):
            yield from self._classify_planned(chunk, done)
            done += len(chunk)
            size = min(2 * size, max_size)

    def _classify_planned(self, chunk: list[tuple[Any, Plan]], position: int) -> list[Result]:
        """Classify values that each come with a plan. Those that share a plan are scored together."""
        texts = [input_text(value, position + i, self.settings.fields) for i, (value, _) in enumerate(chunk)]
        groups: dict[int, list[int]] = defaultdict(list)
        for i, (_, plan) in enumerate(chunk):
            groups[id(plan)].append(i)
        results: dict[int, Result] = {}
        for members in groups.values():
            classifier = replace(self, plan=chunk[members[0]][1])
            results.update(zip(members, classifier.classify([texts[i] for i in members]), strict=True))
        return [{"sequence": value, **results[i]} for i, (value, _) in enumerate(chunk)]

    def label(self, table: Any, text_column: Names = None, within_column: str | None = None, **arguments: Any) -> Any:
        """Return a copy of a DataFrame or a Dataset with the columns that `hierzs classify` adds.

        `text_column` is found if it is obvious; several are fields. `within_column` holds each row's `within`.
        """
        return label_table(self, table, text_column, within_column, arguments)

    def evaluate(self, data: Any, **arguments: Any) -> dict[str, float]:
        """Return the metrics that `hierzs evaluate --json` prints, for texts with gold labels in any form `fit` takes.

        `arguments` are `split`, `text_column`, `label_column`, `skip_unknown`, `unseen`, `gold_labels_only`,
        `harmonic_macro_f1`, and those of a call.
        """
        return evaluate_on(self, data, **arguments)

    def taxonomy_changes(self, taxonomy: Any = None, rename: Any = None) -> dict[str, list[str]]:
        """Return the ids that a taxonomy has `kept`, `added` and `dropped` since the model was fitted or trained."""
        plan = self.plan.overridden(checked_arguments({"taxonomy": taxonomy, "rename": rename}))
        before = self.matcher.learned or self.matcher.taxonomy
        if before is None or plan.taxonomy is None:
            raise ValueError("This model was not fitted, trained or saved with a taxonomy, so nothing has changed.")
        return changes(before, plan.taxonomy, plan.settings.rename)

    def as_matcher(self) -> Matcher:
        """Return a view of the matcher that has this classifier's taxonomy, settings and reranker as its own."""
        settings = self.settings
        if self.taxonomy is not None:
            within = [self.taxonomy.resolve(label) for label in settings.within]
            exclude = [self.taxonomy.resolve(label) for label in settings.exclude]
            settings = settings.updated(within=within, exclude=exclude)
        return self.matcher.viewed_with(settings, self.taxonomy, self.reranker)

    def save_pretrained(self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> None:
        """Save the weights with the taxonomy, arguments, any reranker and a model card.

        With `push_to_hub` they also go to `repo_id`, which by default is the folder's name.
        """
        self.as_matcher().save_pretrained(save_directory)
        if push_to_hub:
            options = {name: kwargs[name] for name in PUSH_ARGUMENTS if name in kwargs}
            self.push_to_hub(kwargs.get("repo_id") or Path(save_directory).resolve().name, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model in one commit. It takes `private`, `token`, `revision`, `create_pr` and `tags`."""
        return self.as_matcher().push_to_hub(repo_id, **options)


class Classifying(Protocol):
    """A pipeline or a `Classifier`. Public functions take either, and those that improve it return the same kind."""

    @property
    def classifier(self) -> Classifier: ...

    def with_classifier(self, classifier: Classifier) -> Any: ...


def classifier_of(classify: Classifying, function: str) -> Classifier:
    """Return the classifier behind what a user gave to the public `function`."""
    classifier = getattr(classify, "classifier", None)
    if not isinstance(classifier, Classifier):
        kind = type(classify).__name__
        raise TypeError(f"{function} takes a zero-shot-hierarchical-classification pipeline, not a {kind}.")
    return classifier


def _refuse_tables(inputs: Any) -> None:
    has_columns = hasattr(inputs, "columns") or hasattr(inputs, "column_names")
    if isinstance(inputs, bytes) or has_columns:
        raise TypeError(
            f'Cannot classify a {type(inputs).__name__}. Pass strings, such as data["text"], or use label(data).'
        )


def _warn_of_labels(matcher: Matcher, taxonomy: Taxonomy, settings: Settings) -> None:
    """Warn of labels that the model cannot read, and say how the taxonomy differs from the one it learned."""
    if settings.rejects_unreadable and not settings.routes_languages:
        unreadable = list(compress(taxonomy.names, matcher.tokens.unreadable(taxonomy.names)))
        if unreadable:
            warnings.warn(f"The model cannot read {some(unreadable)}. {MULTILINGUAL_ADVICE}", stacklevel=5)
    if matcher.learned is None:
        return
    report = changes(matcher.learned, taxonomy, settings.rename)
    matcher.check_labels(report)
    if report["added"] or report["dropped"]:
        listed = "; ".join(f"{len(ids)} {name}{_sample(name, ids)}" for name, ids in report.items())
        warnings.warn(f"The taxonomy differs from the one the model learned: {listed}.", stacklevel=5)


def _sample(name: str, ids: list[str]) -> str:
    return f" ({', '.join(ids[:3])}{', ...' if ids[3:] else ''})" if ids and name != "kept" else ""

"""The `Classifier` as a pipeline of Transformers."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from transformers import Pipeline

from ..classifier import Classifier
from ..data.columns import Names
from ..settings import checked_arguments
from ..store.card import TASK
from ..taxonomy import Taxonomy
from .registration import ModelRequest, register


class ZeroShotHierarchicalPipeline(Pipeline):
    """Sorts texts into a label tree or DAG. Each method is that of `Classifier`.

    >>> classify = pipeline("zero-shot-hierarchical-classification")
    >>> classify("I was charged twice, please send my money back", taxonomy={"Billing": ["Refund", "Invoice"]})

    An argument such as `taxonomy` or `threshold` goes to `pipeline(...)` or to the call, and the call wins. They are
    described in docs/pipeline.md.
    """

    # The matcher brings its tokenizer.
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = False
    _arguments: Mapping[str, Any]

    def __init__(
        self,
        model: Any = None,
        tokenizer: Any = None,
        task: str = TASK,
        device: Any = None,
        prompts: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        loading = {"local_files_only": kwargs.pop("local_files_only", None)}
        for name in ("num_workers", "torch_dtype", "framework"):
            kwargs.pop(name, None)
        if isinstance(model, ModelRequest):
            kwargs.setdefault("dtype", model.dtype)
            loading = model.loading_arguments()
            model = model.name
        arguments = checked_arguments(kwargs)
        loaded = Classifier.load(
            model, tokenizer=tokenizer, prompts=prompts, device=device, loading=loading, **arguments
        )
        super().__init__(model=loaded.matcher, tokenizer=loaded.matcher.tokenizer, task=task, device=loaded.device)
        self._hold(loaded, arguments)

    @property
    def classifier(self) -> Classifier:
        """The typed core, with this pipeline's arguments. It follows the model, which a trainer changes in place."""
        if self._model_state() != self._held_state:
            self._hold(self._classifier.with_matcher(self.model).with_arguments(**self._arguments), self._arguments)
        return self._classifier

    def with_classifier(self, classifier: Classifier) -> Self:
        """Return a copy of this pipeline that runs `classifier`."""
        other = copy.copy(self)
        other.model = classifier.as_matcher()
        other.tokenizer = other.model.tokenizer
        other._hold(classifier.with_matcher(other.model), classifier.plan.unsaved_arguments)
        return other

    def forget_argument(self, name: str) -> None:
        """Leave an argument to the model from now on, as `rename` must be once a trainer has taken the new names on."""
        self._arguments = {key: value for key, value in self._arguments.items() if key != name}
        self._held_state = ()

    def _hold(self, classifier: Classifier, arguments: Mapping[str, Any]) -> None:
        self._classifier = classifier
        self._arguments = arguments
        self._held_state = self._model_state()

    def _model_state(self) -> tuple[Any, ...]:
        return self.model, self.model.settings, self.model.taxonomy, self.model.reranker

    @property
    def taxonomy(self) -> Taxonomy | None:
        return self.classifier.taxonomy

    @property
    def arguments(self) -> dict[str, Any]:
        return self.classifier.arguments

    @property
    def fingerprint(self) -> str:
        return self.classifier.fingerprint

    @property
    def precision(self) -> str:
        return self.classifier.precision

    @property
    def coverage(self) -> Any:
        return self.classifier.coverage

    def __call__(self, inputs: Any, taxonomy: Any = None, **kwargs: Any) -> Any:
        kwargs.pop("num_workers", None)
        return self.classifier(inputs, taxonomy, **kwargs)

    def label(self, table: Any, text_column: Names = None, within_column: str | None = None, **kwargs: Any) -> Any:
        return self.classifier.label(table, text_column, within_column, **kwargs)

    def evaluate(self, data: Any, **kwargs: Any) -> dict[str, float]:
        return self.classifier.evaluate(data, **kwargs)

    def taxonomy_changes(self, taxonomy: Any = None, rename: Any = None) -> dict[str, list[str]]:
        return self.classifier.taxonomy_changes(taxonomy, rename)

    def save_pretrained(self, save_directory: Any, push_to_hub: bool = False, **kwargs: Any) -> None:
        self.classifier.save_pretrained(save_directory, push_to_hub, **kwargs)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        return self.classifier.push_to_hub(repo_id, **options)

    # `Pipeline` requires these steps. A call does not go through them, as the classifier batches for itself.

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, kwargs, {}

    def preprocess(self, inputs: Any) -> Any:
        return inputs

    def _forward(self, inputs: Any, **kwargs: Any) -> Any:
        return self.classifier(inputs, **kwargs)

    def postprocess(self, outputs: Any) -> Any:
        return outputs


register(ZeroShotHierarchicalPipeline)

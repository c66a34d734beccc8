"""Zero-shot hierarchical text classification for Hugging Face Transformers.

Importing this package registers the pipeline task "zero-shot-hierarchical-classification".
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .integrations.importing import when_imported

if TYPE_CHECKING:
    from .analysis import audit, crosswalk, shares
    from .classifier import Classifier
    from .data.prepare import prepare_dataset
    from .distillation import distill
    from .fitting import fit, pick
    from .integrations.estimator import TaxonomyClassifier as TaxonomyClassifier
    from .integrations.pipeline import ZeroShotHierarchicalPipeline
    from .llm import LLM, describe
    from .metrics.module import load_metric
    from .models.papers.cooccurrence import init_from_cooccurrence
    from .repairing import rollback
    from .taxonomy import Taxonomy
    from .training import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer

# `TaxonomyClassifier` is left out, so that `import *` works without scikit-learn.
__all__ = [
    "LLM",
    "Classifier",
    "HierarchyConfig",
    "HierarchyTrainer",
    "RLHRConfig",
    "RLHRTrainer",
    "Taxonomy",
    "ZeroShotHierarchicalPipeline",
    "audit",
    "crosswalk",
    "describe",
    "distill",
    "fit",
    "init_from_cooccurrence",
    "load_metric",
    "pick",
    "prepare_dataset",
    "rollback",
    "shares",
]

# Most of these bring in PyTorch and Transformers, for which a command such as `hierzs --help` should not wait.
_LAZY = {
    "Classifier": ".classifier",
    "HierarchyConfig": ".training",
    "HierarchyTrainer": ".training",
    "LLM": ".llm",
    "RLHRConfig": ".training",
    "RLHRTrainer": ".training",
    "Taxonomy": ".taxonomy",
    "TaxonomyClassifier": ".integrations.estimator",
    "ZeroShotHierarchicalPipeline": ".integrations.pipeline",
    "audit": ".analysis",
    "crosswalk": ".analysis",
    "describe": ".llm",
    "distill": ".distillation",
    "fit": ".fitting",
    "init_from_cooccurrence": ".models.papers.cooccurrence",
    "load_metric": ".metrics.module",
    "pick": ".fitting",
    "prepare_dataset": ".data.prepare",
    "rollback": ".repairing",
    "shares": ".analysis",
}
# These can be reached after a plain `import hf_hierzs`, as in `hf_hierzs.metrics.compute_metrics`.
_SUBMODULES = ("data", "files", "metrics", "scoring", "taxonomy")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return list(_LAZY)


# Importing the pipeline registers its task.
when_imported("transformers.pipelines", lambda: import_module(".integrations.pipeline", __name__))

"""Zero-shot hierarchical text classification for Hugging Face Transformers.

Importing this package registers the pipeline task "zero-shot-hierarchical-classification".
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .models.papers.cooccurrence import init_from_cooccurrence
from .pipeline import ZeroShotHierarchicalPipeline
from .registration import register
from .scoring.decoding import rollback
from .taxonomy import Taxonomy

if TYPE_CHECKING:
    from .data.prepare import prepare_dataset
    from .fitting import fit, pick
    from .metrics.module import load_metric
    from .training import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer

__all__ = [
    "HierarchyConfig",
    "HierarchyTrainer",
    "RLHRConfig",
    "RLHRTrainer",
    "Taxonomy",
    "ZeroShotHierarchicalPipeline",
    "fit",
    "init_from_cooccurrence",
    "load_metric",
    "pick",
    "prepare_dataset",
    "rollback",
]

# These bring in Trainer, datasets or evaluate, which classifying does not need to wait for.
_LAZY = {
    "HierarchyConfig": ".training",
    "HierarchyTrainer": ".training",
    "RLHRConfig": ".training",
    "RLHRTrainer": ".training",
    "fit": ".fitting",
    "load_metric": ".metrics.module",
    "pick": ".fitting",
    "prepare_dataset": ".data.prepare",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


register()

"""The script that `evaluate.load` runs. The definitions are in the `hf_hierzs` package."""

# Not `from ... import`: the loader takes the first metric class that it finds in this namespace.
import hf_hierzs.metrics.module


class HierarchicalClassification(hf_hierzs.metrics.module.HierarchicalClassification):
    """Example, micro, macro, hierarchical and path scores for labels from a tree or DAG."""

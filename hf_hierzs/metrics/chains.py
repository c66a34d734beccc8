"""Count root-down chains within each text's labels, without listing them: a DAG can have exponentially many."""

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy


class Chains:
    """Operations on boolean sparse `[texts, labels]` matrices. Their cost follows the labels that are marked."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        children, parents = np.hstack([np.empty((2, 0), int), *taxonomy.edges])
        self.to_parents = sparse.csr_array((np.ones(len(children), bool), (children, parents)), (len(taxonomy),) * 2)

    def count(self, marked: sparse.csr_array) -> sparse.csr_array:
        """For each marked label, count the chains of marked labels that lead from the root to it."""
        cells = marked.tocoo()
        if not cells.nnz:
            return marked.astype(float)
        # Each marked cell is a node, linked to the marked cells of its parents in the same row.
        node = sparse.csr_array((np.arange(1, cells.nnz + 1), cells.coords), marked.shape)
        edges = self.to_parents[cells.col].tocoo()
        parent = node[cells.row[edges.row], edges.col] if edges.nnz else np.empty(0, int)
        found = parent > 0
        links = sparse.csr_array((np.ones(found.sum()), (edges.row[found], parent[found] - 1)), (cells.nnz,) * 2)
        arriving = self.taxonomy.is_top[cells.col].astype(float)
        total = np.zeros(cells.nnz)
        while arriving.any():
            total += arriving
            arriving = links @ arriving
        return sparse.csr_array((total, cells.coords), marked.shape)

    def orphans(self, marked: sparse.csr_array) -> sparse.csr_array:
        """Keep the marked labels that no chain of marked labels connects to the root."""
        return marked > (self.count(marked) > 0)

    def ends(self, marked: sparse.csr_array) -> sparse.csr_array:
        """Keep the marked labels that have no marked child."""
        return marked > (marked @ self.to_parents)

    def with_ancestors(self, marked: sparse.csr_array) -> sparse.csr_array:
        return marked @ self.taxonomy.ancestry > 0

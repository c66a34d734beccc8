"""What a label says that it does not cover pushes such texts away from it, and from the labels below it."""

from collections.abc import Callable

import torch
from torch.nn import functional

from ...taxonomy import Taxonomy
from ..label_texts import readable
from .recipe import Recipe
from .spelling import sparse_product
from .wording import exceptions, unshouted, without_exceptions


class Exclusions:
    """An exclusion is usually on its label's subject, so only the direction in which the two differ counts."""

    def __init__(self, taxonomy: Taxonomy, encode: Callable[[list[str]], torch.Tensor]) -> None:
        found = [
            (i, unshouted(phrase))
            for i, label in enumerate(taxonomy.labels)
            for phrase in (*exceptions(readable(label.name)), *label.exclusions)
        ]
        self.is_empty = not found
        if self.is_empty:
            return
        owners, self.columns = torch.tensor([i for i, _ in found]).unique(return_inverse=True)
        self.inheritance = taxonomy.ancestry[:, owners.numpy()]
        names = encode([unshouted(without_exceptions(readable(taxonomy.names[i]))) for i in owners.tolist()])
        names, excluded = names[self.columns], encode([phrase for _, phrase in found])
        shared = (excluded * names).sum(dim=1, keepdim=True) * names
        self.directions = functional.normalize(excluded - shared, dim=1, eps=0.01)

    def penalties(self, vectors: torch.Tensor, recipe: Recipe) -> torch.Tensor:
        """Return the `[texts, labels]` similarity to take off."""
        excess = recipe.cosine_factor**0.5 * self.directions @ vectors.T - recipe.exclusion_floor
        index = self.columns.to(excess.device)[:, None].expand_as(excess)
        by_owner = excess.new_zeros(self.inheritance.shape[1], len(vectors)).scatter_reduce(0, index, excess, "amax")
        return recipe.exclusion_penalty * sparse_product(self.inheritance, by_owner).T

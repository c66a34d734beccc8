"""What the default model knows of some texts and labels before anything that `fit` learned."""

from dataclasses import dataclass

import torch

from .recipe import Recipe


@dataclass(frozen=True)
class Evidence:
    """`asked` says which labels of the taxonomy the other fields are about."""

    logits: torch.Tensor
    """`[texts, labels]`, zero-shot."""
    mentions: torch.Tensor
    """`[texts, labels]`."""
    texts: list[str]
    vectors: torch.Tensor
    """`[texts, size]`."""
    label_vectors: torch.Tensor
    """`[labels, size]`."""
    is_inner: torch.Tensor
    """`[labels]`."""
    asked: torch.Tensor | slice
    recipe: Recipe

    def similarities(self, others: torch.Tensor) -> torch.Tensor:
        """Return the `[texts, others]` similarities to other unit vectors."""
        return self.recipe.similarities(self.vectors, others)

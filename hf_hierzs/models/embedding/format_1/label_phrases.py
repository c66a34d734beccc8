"""How format 1 put a label into words. It read "except" as any other word, and dropped a name like a code."""

from ....taxonomy import Taxonomy
from ....taxonomy.words import is_catch_all, is_code
from ...label_texts import path_words, readable
from .recipe import Recipe


def weighted_phrases(taxonomy: Taxonomy, index: int, recipe: Recipe) -> list[tuple[str, float]]:
    label = taxonomy.labels[index]
    path = path_words(taxonomy, index)
    synonyms = [readable(synonym) for synonym in label.synonyms[: recipe.max_synonyms]]
    meaning = label.description or next(iter(synonyms), "")
    if is_code(label.name) and meaning:
        phrases = [(meaning, 1.0), (" ".join([*path[:-1], meaning]), recipe.path_weight)]
    else:
        name = path[-2] if is_catch_all(label.name) and len(path) > 1 else path[-1]
        own = (f"{name}: {label.description}", recipe.path_weight) if label.description else (name, 1.0)
        phrases = [own, (" ".join(path), recipe.path_weight)]
    return phrases + [(synonym, recipe.path_weight / len(synonyms)) for synonym in synonyms]

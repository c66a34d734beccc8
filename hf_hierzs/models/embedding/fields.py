"""Texts that consist of fields. Each field is encoded alone, and counts for as much as it is worth."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ...text.document import Document
from .label_vectors import weighted_sums
from .passages import Passage
from .recipe import Recipe
from .topics import TopicReader, Topics, group_by_owner

# Anything with a digit or with the marks of an address: dates, ids, amounts, URLs and e-mail addresses
NO_WORD = re.compile(r"[0-9@]|://|^www\.")
LEAST_WORTH = 1e-3
FULL_LENGTH = 30
LEAST_SIMILARITY = 0.1
# A field whose weight is under these shares of the row's highest is not searched for names, or not encoded at all.
TELLING_SHARE = 0.2
LEAST_SHARE = 0.02


class Fields(NamedTuple):
    """The fields of some texts that are not blank. A plain text is one field without a name."""

    names: list[str]
    values: list[str]
    owners: np.ndarray

    def vector_weights(self, recipe: Recipe) -> np.ndarray:
        return self._learned(recipe)[:, 0] * [worth(value) for value in self.values]

    def ngram_weights(self, recipe: Recipe) -> np.ndarray:
        return self._learned(recipe)[:, 1]

    def _learned(self, recipe: Recipe) -> np.ndarray:
        return np.array([recipe.field_weights.get(name, (1.0, 1.0)) for name in self.names])


def has_fields(texts: Sequence[str], recipe: Recipe) -> bool:
    return recipe.reads_fields and any(isinstance(text, Document) for text in texts)


def split_fields(texts: Sequence[str], recipe: Recipe) -> Fields:
    names, values, owners = [], [], []
    for owner, text in enumerate(texts):
        fields = text.fields if isinstance(text, Document) and text and recipe.reads_fields else {"": text}
        for name, value in fields.items():
            if value.strip() or not name:
                names.append(name)
                values.append(value)
                owners.append(owner)
    return Fields(names, values, np.array(owners))


def worth(value: str) -> float:
    """Judge from a value alone how much it can tell the encoder: more if it has many words, and nothing without any."""
    words = [word for word in value[: 10 * FULL_LENGTH].split() if word.isalpha() or not NO_WORD.search(word)]
    letters = sum(len(word) for word in words if any(map(str.isalpha, word)))
    return max(min(letters / FULL_LENGTH, 1) ** 0.5, LEAST_WORTH)


def pertinence(similarities: torch.Tensor) -> torch.Tensor:
    """Weigh fields by their `[fields, labels]` similarities: one that is about some label counts for more."""
    return similarities.amax(dim=1).clamp(min=LEAST_SIMILARITY).square()


def read_fields(reader: TopicReader, texts: Sequence[str]) -> Topics:
    """Return the topics of each text's longest field, each pooled with the whole of the other fields."""
    fields = split_fields(texts, reader.recipe)
    weights = fields.vector_weights(reader.recipe)
    fields_of = group_by_owner(fields.owners)
    is_read = np.concatenate([weights[own] >= LEAST_SHARE * weights[own].max() for own in fields_of])
    topics = reader.read([value if wanted else "" for value, wanted in zip(fields.values, is_read, strict=True)])
    wholes = topics.joined()
    weights *= is_read * pertinence(reader.recipe.similarities(wholes.vectors, reader.label_vectors)).cpu().numpy()
    vectors = torch.cat([topics.vectors, wholes.vectors])
    topics_of = group_by_owner(topics.owners)
    members, member_weights, member_topics = [], [], []
    passages: list[Passage] = []
    owners = []
    for owner, own in enumerate(fields_of):
        longest = max(own[is_read[own]], key=lambda field: len(fields.values[field]))
        values = {fields.names[field]: fields.values[field] for field in own}
        other_ids = [token for field in own if field != longest for token in wholes.passages[field].ids]
        for topic in topics_of[longest]:
            members += [topic if field == longest else len(topics.owners) + field for field in own]
            member_weights += weights[own].tolist()
            member_topics += [len(passages)] * len(own)
            passage = topics.passages[topic]
            passages.append(Passage(passage.ids + other_ids, Document(values | {fields.names[longest]: passage.text})))
            owners.append(owner)
    return Topics(weighted_sums(vectors[members], member_weights, member_topics), passages, np.array(owners))


def telling_parts(texts: Sequence[str], recipe: Recipe) -> Sequence[str]:
    """Return each text without the fields that are worth little beside its best one."""
    if not has_fields(texts, recipe):
        return texts
    fields = split_fields(texts, recipe)
    weights = fields.vector_weights(recipe)
    return [
        "\n".join(fields.values[field] for field in own if weights[field] >= TELLING_SHARE * weights[own].max())
        for own in group_by_owner(fields.owners)
    ]

"""Which wording and which example speak for a text's label."""

import numpy as np

from ...text.wording import readable
from ..matcher import Reasons
from ..recalled import Recalled
from .features import Evidence
from .head import Head

# A wording that is less similar than this, and not mentioned, explains nothing.
LEAST_SIMILARITY = 0.35


def reasons_for(evidence: Evidence, text: int, label: int, head: Head | None, recalled: Recalled | None) -> Reasons:
    labels, vector = evidence.labels, evidence.vectors[[text]]
    taxonomy, own = labels.taxonomy, labels.taxonomy.labels[label]
    reasons: Reasons = {}

    wordings = [own.name, *own.synonyms, *(phrase for phrase, label_id in labels.index if label_id == own.id)]
    similarities = labels.recipe.similarities(vector, labels.encode([readable(wording) for wording in wordings]))[0]
    if similarities.max() >= LEAST_SIMILARITY or evidence.features["mention"][text, label] >= LEAST_SIMILARITY:
        reasons["wording"] = wordings[int(similarities.argmax())]

    if head is not None:
        at_or_below = np.flatnonzero(taxonomy.with_descendants(np.arange(len(taxonomy)) == label))
        has_row = (head.example_rows >= 0).cpu().numpy()
        examples = np.flatnonzero(np.isin(head.example_labels.cpu(), at_or_below) & has_row)
        if len(examples):
            nearest = examples[int((head.example_vectors[examples] @ vector[0]).argmax())]
            reasons["example_row"] = int(head.example_rows[nearest])

    if recalled is not None and recalled.phrase is None:
        reasons["remembered"] = True
    elif recalled is not None and recalled.phrase and label in taxonomy.ancestry[list(recalled.paths[0])].indices:
        reasons["wording"] = recalled.phrase
    return reasons

"""Which answer a text keeps when several rows have it, and how often a remembered answer is right."""

from collections import Counter

import numpy as np
from scipy.optimize import minimize_scalar

from .rows import Labeled, commonest_answer, rows_by_text

# Without repeated texts to show otherwise, so many are imagined whose two rows agree.
IMAGINED_AGREEMENTS = 10
LEAST_DOUBT = 0.01


def answers_with_scores(examples: Labeled) -> tuple[Labeled, np.ndarray]:
    """Return one row for each text, and the chance that a further row of that text would give the same answer.

    That chance is `votes / (rows + doubt)`, as in a Dirichlet process. The doubt is fitted on the repeated texts, each
    of whose rows is predicted from the others.
    """
    groups = rows_by_text(examples)
    votes = [Counter(examples.ends[row] for row in rows) for rows in groups]
    trials = [(1, 1, True, IMAGINED_AGREEMENTS)]
    for own in votes:
        for answer, count in own.items() if own.total() > 1 else ():
            others = own - Counter([answer])
            trials += [(most, others.total(), best == answer, count) for best, most in others.most_common(1)]
    agreeing, total, is_right, weights = np.array(trials).T

    def loss(doubt: float) -> float:
        scores = agreeing / (total + doubt)
        return -float(weights @ np.log(np.where(is_right, scores, 1 - scores)))

    doubt = minimize_scalar(loss, bounds=(LEAST_DOUBT, 10), method="bounded").x
    scores = np.array([max(own.values()) / (own.total() + doubt) for own in votes])
    return examples.select([commonest_answer(examples, rows) for rows in groups]), scores

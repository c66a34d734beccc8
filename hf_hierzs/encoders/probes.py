"""Putting any encoder's cosines on one scale, so that one temperature and one "none of these" level serve all."""

import torch

from .sentence_encoder import SentenceEncoder

PROBES = {
    "Gardening": "Water the seedlings in the morning and move the pots into the sun.",
    "Astronomy": "The telescope picked up a faint galaxy behind the star cluster.",
    "Car repair": "The mechanic replaced the brake pads and checked the engine oil.",
    "Elections": "Voters queued for hours before the ballots were counted.",
    "Baking": "Knead the dough, let it rise, and put it in a hot oven.",
    "Dentistry": "She had a cavity filled and a wisdom tooth pulled.",
    "Football": "The striker scored twice after the goalkeeper was sent off.",
    "Mortgages": "The bank raised the interest rate on our home loan.",
    "Databases": "Adding an index made the query on the orders table much faster.",
    "Air travel": "Our flight was delayed and the luggage missed the connection.",
    "Classical music": "The orchestra opened with a symphony and a violin concerto.",
    "Weather": "Heavy rain and strong winds are expected along the coast tonight.",
}
# The mean cosines of all-MiniLM-L6-v2, on which the recipe's numbers were chosen.
UNRELATED, RELATED = 0.027, 0.371


@torch.no_grad()
def cosine_scale(encoder: SentenceEncoder) -> tuple[float, float]:
    """Return the factor and offset that put an encoder's cosines where the English default's are."""
    texts = encoder.encode_ids_for_training(encoder.token_ids(list(PROBES.values()), "text"), "text")
    labels = encoder.encode_ids_for_training(encoder.token_ids(list(PROBES), "label"), "label")
    cosines = texts @ labels.T
    others = cosines[~torch.eye(len(cosines), dtype=torch.bool, device=cosines.device)]
    # A model that cannot tell the probes apart is not made to look sure.
    gap = max(float(cosines.diagonal().mean() - others.mean()), 3 * float(others.std()), 1e-3)
    factor = (RELATED - UNRELATED) / gap
    return round(factor, 3), round(UNRELATED - round(factor, 3) * float(others.mean()), 3)

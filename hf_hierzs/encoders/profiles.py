"""What is known of some encoders and is not in their checkpoints. Any other encoder is measured as it is loaded."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from ..checkpoints.checkpoint import Checkpoint

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "ibm-granite/granite-embedding-107m-multilingual"


@dataclass(frozen=True)
class Profile:
    languages: tuple[str, ...] | None = None
    """The only languages that it reads. None stands for many, or for not known."""
    prompts: Mapping[str, str] | None = None
    """Those that it was trained with, where its checkpoint does not name them."""
    scale: Sequence[float] | None = None
    """The factor and the offset that put its cosines where the English default's are, as `probes` measures them."""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """The numbers of the default model that decide "no match": the level (`origin`), and what shifts it for a text."""
    revision: str | None = None
    """The commit at which a default is loaded."""
    fingerprint: str | None = None
    """Tells a copy of the measured weights in a folder."""


# A level is set so that the encoder leaves as many validation texts without a label as the English default does.
PROFILES = {
    name: Profile(**fields | {"languages": tuple(fields.get("languages", ())) or None})
    for name, fields in json.loads(Path(__file__).with_name("profiles.json").read_bytes()).items()
}


def find_profile(checkpoint: Checkpoint, backbone: PreTrainedModel) -> Profile:
    """Return the profile of an encoder, known by its name or else by its weights. An unknown one has an empty one."""
    own = fingerprint(backbone)
    same_weights = (profile for profile in PROFILES.values() if profile.fingerprint == own)
    profile = PROFILES.get(checkpoint.hub_id or "") or next(same_weights, Profile())
    if checkpoint.prompts is not None and checkpoint.prompts != profile.prompts:
        return replace(profile, scale=None, recipe={})  # they were measured with other prompts
    return profile


def fingerprint(backbone: PreTrainedModel) -> str:
    """Hash a few numbers of each weight, so that any training gives another fingerprint."""
    digest = hashlib.sha256()
    for name, weight in sorted(backbone.named_parameters()):
        if not name.startswith("pooler."):
            digest.update(weight.detach().flatten()[:16].float().cpu().numpy())
    return digest.hexdigest()[:16]

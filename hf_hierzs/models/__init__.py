"""Models that give a logit for each text and label. Callers never ask which kind they hold."""

from .encoders.runtime import Runtime
from .loading import ARCHITECTURES, DEFAULT_MODEL, load_matcher
from .matcher import Logits, Matcher
from .saved_settings import Link, Settings

__all__ = ["ARCHITECTURES", "DEFAULT_MODEL", "Link", "Logits", "Matcher", "Runtime", "Settings", "load_matcher"]

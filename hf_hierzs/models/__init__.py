"""Models that give a logit for each text and label. Callers never ask which kind they hold."""

from ..encoders.runtime import Runtime
from ..store.saved_settings import Link, Settings
from .loading import ARCHITECTURES, DEFAULT_MODEL, load_matcher
from .matcher import Logits, Matcher, Reasons

__all__ = [
    "ARCHITECTURES",
    "DEFAULT_MODEL",
    "Link",
    "Logits",
    "Matcher",
    "Reasons",
    "Runtime",
    "Settings",
    "load_matcher",
]

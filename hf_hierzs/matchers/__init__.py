"""Models that give a logit for each text and label. Callers never ask which kind they hold."""

from .base import Matcher
from .loading import ARCHITECTURES, DEFAULT_MODEL, load_matcher
from .runtime import Runtime
from .settings import Settings

__all__ = ["ARCHITECTURES", "DEFAULT_MODEL", "Matcher", "Runtime", "Settings", "load_matcher"]

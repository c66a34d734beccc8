"""Deciding what a source means, before any of it is read as labels."""

from .sources import Options, detect

__all__ = ["Options", "detect"]

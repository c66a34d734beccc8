"""Scores from label sets. The `evaluate` wrapper is in `module`, so that importing this stays light."""

from .scores import compute_metrics

__all__ = ["compute_metrics"]

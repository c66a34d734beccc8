"""Questions about a whole file or taxonomy: wrong labels, the labels' shares, and their counterparts elsewhere."""

from .auditing import audit
from .matching import crosswalk
from .prevalence import shares

__all__ = ["audit", "crosswalk", "shares"]

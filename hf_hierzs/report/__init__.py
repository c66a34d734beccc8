"""An error analysis as one self-contained web page."""

from .baseline import read_baseline
from .outcomes import Outcomes
from .page import write_report

__all__ = ["Outcomes", "read_baseline", "write_report"]

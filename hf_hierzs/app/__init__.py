"""Web pages for trying texts, labelling files and reviewing picked texts. They need the `app` extra."""

from typing import TYPE_CHECKING, Any

from ..files.extras import require
from .limits import Limits

if TYPE_CHECKING:
    from .server import serving

__all__ = ["Limits", "serving"]


def __getattr__(name: str) -> Any:
    # Gradio takes seconds to import, and reviewing does without it.
    if name != "serving":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("gradio", extra="app")
    from .server import serving

    return serving

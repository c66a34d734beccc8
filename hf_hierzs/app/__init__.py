"""A web page for trying texts and labelling files. It needs the `app` extra."""

from ..files.extras import require

require("gradio", extra="app")

from .limits import Limits  # noqa: E402
from .server import serving  # noqa: E402

__all__ = ["Limits", "serving"]

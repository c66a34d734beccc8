"""A classifier as an HTTP service. It needs the `serve` extra."""

from ..files.extras import require

require("fastapi", extra="serve")

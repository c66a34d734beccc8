"""The optional OpenVINO back end."""

from typing import Any

from ..files.extras import require


def import_openvino() -> Any:
    return require("openvino", extra="openvino")

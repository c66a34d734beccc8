"""Importing what an optional extra installs."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an ImportError that names the command which installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module} ({error}). In a clone of hf_hierzs, run: pip install ".[{extra}]"'
        ) from error

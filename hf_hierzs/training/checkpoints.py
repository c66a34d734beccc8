"""Finding, checking and removing the checkpoints of a run."""

import hashlib
import json
import shutil
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import safe_open
from transformers.trainer_utils import sort_checkpoints

from ..files.atomic import StrPath
from ..models import Matcher
from ..store import saved_model
from ..store.migration import migrate
from ..taxonomy import Taxonomy
from .split import Example

ROWS_DIGEST = "train_rows.sha256"


def is_whole(checkpoint: StrPath) -> bool:
    """Say whether a kill spared the checkpoint. The trainer's state is the last file written."""
    state = Path(checkpoint, "trainer_state.json")
    return state.is_file() and state.read_text(encoding="utf-8").rstrip("\n").endswith("\n}")


def last_checkpoint(folder: StrPath) -> str | None:
    """Return the newest whole checkpoint in `folder`."""
    return next(filter(is_whole, reversed(sort_checkpoints(str(folder)))), None)


def check_resumable(checkpoint: StrPath, matcher: Matcher) -> None:
    """Refuse the checkpoint of another run, of which Trainer would load whatever fits and say nothing."""
    if not is_whole(checkpoint):
        raise ValueError(f"{checkpoint} is not a whole checkpoint. To go on from a saved model, give it as the model.")
    with safe_open(Path(checkpoint, saved_model.WEIGHTS), "pt") as weights:
        shapes = {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
    if Taxonomy.from_records(json.loads(Path(checkpoint, saved_model.TAXONOMY).read_bytes())) != matcher.taxonomy:
        other = "taxonomy"
    elif shapes != {name: list(tensor.shape) for name, tensor in matcher.state_dict().items()}:
        other = "model"
    else:
        return
    raise ValueError(f"{checkpoint} is from a run with another {other}. Resume with the same one, or start afresh.")


def saved_entry(checkpoint: StrPath) -> dict[str, Any]:
    """Return the `options` and `settings` that the checkpoint's model was saved with, in today's form."""
    return migrate(json.loads(Path(checkpoint, saved_model.CONFIG).read_bytes())["hierzs"], {})[0]


def restore_recipe(checkpoint: StrPath, matcher: Matcher) -> None:
    """Go on with the recipe that the run began with, since a later release may give the base model another."""
    saved = saved_entry(checkpoint)
    if "recipe" in saved["options"]:
        matcher.options["recipe"] = saved["options"]["recipe"]
        matcher.update(link=saved["settings"]["link"])


def warn_if_rows_changed(checkpoint: StrPath, digest: str) -> None:
    """Going on with other rows can be meant, so it is no error."""
    file = Path(checkpoint, ROWS_DIGEST)
    if file.is_file() and file.read_text(encoding="ascii") != digest:
        warnings.warn(
            f"The training rows differ from those that {checkpoint} was trained on. The run goes on from its step, "
            "so it may skip or repeat rows. Start afresh to train on them all.",
            stacklevel=3,
        )


def rows_digest(rows: list[Example]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(json.dumps([row["text"], sorted(row["labels"])]).encode())
    return digest.hexdigest()


def remove_checkpoints(stages: list[Path]) -> None:
    """Delete the stages' checkpoints and nothing else, and then the folders that this leaves empty."""
    for checkpoint in (found for stage in stages for found in sort_checkpoints(str(stage))):
        shutil.rmtree(checkpoint, ignore_errors=True)
    for folder in (*stages, stages[0].parent):
        with suppress(OSError):
            folder.rmdir()

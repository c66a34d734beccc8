"""Valid answers, kept on disk under a hash of what was asked. The prompts and the API key are not stored."""

import json
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants

FILE_NAME = "answers.sqlite"
# Processes that label one file share the cache, and wait this many seconds for each other.
LOCK_TIMEOUT = 60


def default_folder() -> Path:
    return Path(constants.HF_ASSETS_CACHE, "hf_hierzs", "default", "llm")


class AnswerCache:
    """With no `folder`, or one that cannot be used, the answers last as long as this object."""

    def __init__(self, folder: Path | None) -> None:
        self._file = None if folder is None else folder / FILE_NAME
        self._in_memory: dict[str, Any] = {}

    def read(self, keys: Sequence[str]) -> dict[str, Any]:
        """Return the answers that are known."""
        found = {key: self._in_memory[key] for key in keys if key in self._in_memory}
        if (file := self._file) is not None:
            with self._giving_up_on_error(), _database(file) as database:
                for key in keys:
                    if row := database.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone():
                        found[key] = json.loads(row[0])
        return found

    def write(self, answers: Mapping[str, Any]) -> None:
        if (file := self._file) is not None:
            rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
            with self._giving_up_on_error(), _database(file) as database:
                database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
        if self._file is None:
            self._in_memory.update(answers)

    @contextmanager
    def _giving_up_on_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            file, self._file = self._file, None
            if file is not None:
                warnings.warn(
                    f"The LLM's answers cannot be kept in {file} ({error}), so another run will ask for them again. "
                    "Delete that file, or name another folder as the cache.",
                    stacklevel=1,
                )


@contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction, so that threads share no connection."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=LOCK_TIMEOUT)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
        yield database

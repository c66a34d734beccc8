"""The partial output: a line that says which job it is, then a line of added columns for each chunk of rows done.

The output proper is written from the input and this file once every row is done. That is why resuming works the
same for every format, and why a failed run cannot harm an existing output.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..data.output_columns import Columns
from ..files.atomic import naming_a_full_disk
from ..files.cells import to_json
from ..files.outputs import set_aside

FORMAT_VERSION = 2
_KIND = "hierzs partial output"


class Journal:
    """The partial output of `output`, open for this process alone. It is deleted if it is closed with no rows.

    `job` describes the run that wrote the file, or is None if no row was saved; `num_rows` are whole and saved.
    """

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.partial")
        self.job: dict[str, Any] | None = None
        self.num_rows = self._end = 0
        self._file = _open_locked(self.path)
        try:
            self._read()
        except BaseException:
            self._file.close()
            raise

    def _read(self) -> None:
        lines = self._whole_lines()
        self._end, header = next(lines, (0, None))
        if not isinstance(header, dict) or header.get("kind") != _KIND:
            with open(self.path, "rb") as stream:
                start = stream.read(len(_KIND) + 10).strip(b"\0")
            if not f'{{"kind": "{_KIND}'.encode().startswith(start):
                self._set_aside()
            return
        if header.get("format_version") not in (1, FORMAT_VERSION):
            raise ValueError(
                f"{self.path} has format_version {header.get('format_version')}, and this release reads up to "
                f"{FORMAT_VERSION}. Finish it with the release that began it, or delete it to start again."
            )
        for end, record in lines:
            self.job, self._end = header["job"], end
            self.num_rows += len(_columns(record)["predicted_id"])

    def _whole_lines(self) -> Iterator[tuple[int, Any]]:
        """Yield where each line ends and what it holds, up to the first that a kill or a full disk left unfinished."""
        end = 0
        with open(self.path, "rb") as stream, suppress(ValueError):
            for line in stream:
                if line.endswith(b"\n"):
                    end += len(line)
                    yield end, json.loads(line)

    def __iter__(self) -> Iterator[Columns]:
        return (_columns(record) for end, record in islice(self._whole_lines(), 1, None) if end <= self._end)

    def restart(self, job: dict[str, Any]) -> None:
        """Begin `job`. The rows of another job are set aside."""
        if self.num_rows:
            self._set_aside()
        self.job, self.num_rows, self._end = job, 0, 0
        self._write({"kind": _KIND, "format_version": FORMAT_VERSION, "job": job})

    def _set_aside(self) -> None:
        self._file.close()
        set_aside(self.path)
        self._file = _open_locked(self.path)

    def append(self, columns: Columns) -> None:
        self._write(list(columns.items()))
        self.num_rows += len(columns["predicted_id"])

    def _write(self, record: Any) -> None:
        data = f"{to_json(record)}\n".encode()
        with naming_a_full_disk(self.path):
            self._file.truncate(self._end)
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
        self._end += len(data)

    def discard(self) -> None:
        """Give up the saved rows, so that the file is deleted when it is closed."""
        self.num_rows = 0

    def close(self) -> None:
        with self._file:
            if sys.platform == "win32":
                self._file.close()  # Windows cannot delete an open file; elsewhere the lock is kept until it is gone
            if not self.num_rows:
                self.path.unlink(missing_ok=True)


def _columns(record: Any) -> Columns:
    """Version 1 has an object for each row, and version 2 a list of named columns for each chunk."""
    return {key: [cell] for key, cell in record.items()} if isinstance(record, dict) else dict(record)


def _open_locked(path: Path) -> IO[bytes]:
    """Lock the partial output itself. `filelock` would leave a lock file beside each of the user's outputs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab", buffering=0)
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise BlockingIOError(f"Another run is writing {path}. Wait for it, or choose another output.") from None
        except OSError:
            pass  # some network file systems have no locks
    return file

"""The partial output: a line that says which job it is, then a line of added cells for each row done.

The output proper is written from the input and this file once every row is done. That is why resuming works the
same for every format, and why a failed run cannot harm an existing output.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..files.cells import to_json

FORMAT_VERSION = 1
_KIND = "hierzs partial output"


class Journal:
    """`job` describes the run that wrote the file, or is None if no row was saved; `num_rows` are whole and saved."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path, self._file = path, file
        self.job: dict[str, Any] | None = None
        self.num_rows = self._end = 0
        lines = self._whole_lines()
        self._end, header = next(lines, (0, None))
        if header is None or header.get("kind") != _KIND:
            with open(path, "rb") as stream:
                start = stream.read(len(_KIND) + 10).strip(b"\0")
            if not f'{{"kind": "{_KIND}'.encode().startswith(start):
                raise FileExistsError(f"{path} is in the way, and is not a partial output. Move it.")
            return
        if header.get("format_version") != FORMAT_VERSION:
            raise ValueError(
                f"{path} has format_version {header.get('format_version')}, and this release reads {FORMAT_VERSION}. "
                "Finish it with the release that began it, or delete it to start again."
            )
        for end, _ in lines:
            self.job, self.num_rows, self._end = header["job"], self.num_rows + 1, end

    def _whole_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield where each line ends and what it holds, up to the first that a kill or a full disk left unfinished."""
        end = 0
        with open(self.path, "rb") as stream:
            for line in stream:
                try:
                    record = json.loads(line)
                except ValueError:
                    return
                if not line.endswith(b"\n") or not isinstance(record, dict):
                    return
                end += len(line)
                yield end, record

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (record for _, record in islice(self._whole_lines(), 1, self.num_rows + 1))

    def restart(self, job: dict[str, Any]) -> None:
        self.job, self.num_rows, self._end = job, 0, 0
        self._write([{"kind": _KIND, "format_version": FORMAT_VERSION, "job": job}])

    def discard(self) -> None:
        """Give up the saved rows, so that the file is deleted when it is closed."""
        self.num_rows = 0

    def append(self, records: list[dict[str, Any]]) -> None:
        self._write(records)
        self.num_rows += len(records)

    def _write(self, records: list[dict[str, Any]]) -> None:
        data = "".join(f"{to_json(record)}\n" for record in records).encode()
        self._file.truncate(self._end)
        written = 0
        while written < len(data):
            written += self._file.write(data[written:])
        os.fsync(self._file.fileno())
        self._end += len(data)


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """Open the partial output of `output` for this process alone. It is deleted if it ends up with no rows."""
    path = output.with_name(f"{output.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", buffering=0) as file:
        _lock(file, output)
        journal = Journal(path, file)
        try:
            yield journal
        finally:
            if not journal.num_rows:
                if sys.platform == "win32":
                    file.close()  # Windows cannot delete an open file; elsewhere the lock is kept until it is gone
                path.unlink(missing_ok=True)


def _lock(file: IO[bytes], output: Path) -> None:
    """Lock the partial output itself. `filelock` would leave a lock file beside each of the user's outputs."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BlockingIOError(f"Another run is writing {output}. Wait for it, or choose another output.") from None
    except OSError:
        pass  # some network file systems have no locks

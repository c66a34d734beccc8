"""Finding a distribution's files in a folder or an archive.

Members are read as streams and never extracted, so no name or link in an archive can cause a write.
"""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

# What reading a cut-off or damaged archive raises.
DAMAGE = (EOFError, tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)
MAX_NESTING = 3

_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.\w+)?)$", re.IGNORECASE)
_COMPRESSED = re.compile(r"\.(gz|bz2?|xz)$", re.IGNORECASE)
_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}

Member = tuple[str, IO[bytes]]


def find_files(source: str, pattern: str, *, alone: bool = False) -> Iterator[Member]:
    """Yield the name and decompressed content of each file whose path ends with `pattern`, a regular expression.

    Archives are opened wherever they are found: the publishers nest them. With `alone`, a `source` that is one plain
    file is yielded whatever its name. Each stream is good until the next is asked for.
    """
    wanted = re.compile(rf"(^|/)({pattern})$", re.IGNORECASE)
    root = Path(source).resolve()
    if not root.is_dir():
        with root.open("rb") as stream:
            yield from _visit(root.as_posix(), stream, wanted, depth=0, keep=alone)
        return
    for file in sorted(root.rglob("*")):
        if _matters(file.as_posix(), wanted) and file.is_file():
            with file.open("rb") as stream:
                yield from _visit(file.as_posix(), stream, wanted, depth=0)


def find_beside(source: str, name: str) -> str | None:
    """Return the file `name` in the folder `source`, or next to the file `source`, if there is one."""
    file = (Path(source) if Path(source).is_dir() else Path(source).parent) / name
    return str(file) if file.is_file() else None


def _matters(name: str, wanted: re.Pattern[str]) -> bool:
    if "/._" in f"/{name}":  # macOS adds one of these for each file that it archives
        return False
    return bool(wanted.search(_COMPRESSED.sub("", name)) or _ARCHIVE.search(name))


def _visit(name: str, raw: Any, wanted: re.Pattern[str], depth: int, keep: bool = False) -> Iterator[Member]:
    # The kind is read from the content, since a download has no name to go by.
    stream: Any = io.BufferedReader(raw)
    for magic, unpack in _UNPACKERS.items():
        if stream.peek(8).startswith(magic):
            stream = io.BufferedReader(unpack(stream))
            break
    head, plain_name = stream.peek(512), _COMPRESSED.sub("", name)
    is_zip = head.startswith(b"PK\x03\x04") and not name.lower().endswith(".xlsx")
    if is_zip or head[257:262] == b"ustar":
        if depth >= MAX_NESTING:
            raise ValueError(f"{name} is an archive inside {depth} others. Unpack it, and give that as the source.")
        for inner, member in _zip_members(stream, rewinds=depth == 0) if is_zip else _tar_members(stream):
            if _matters(inner, wanted):
                yield from _visit(inner, member, wanted, depth + 1)
    elif keep or wanted.search(plain_name):
        yield plain_name, stream


def _tar_members(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        while entry := archive.next():
            if entry.isfile():
                yield entry.name, archive.extractfile(entry)
            archive.members.clear()  # type: ignore[attr-defined]  # else it keeps an entry for every file
    # tarfile takes a cut between members for the end. Reading on makes the decompressor check its checksum.
    while stream.read(1 << 20):
        pass


def _zip_members(stream: IO[bytes], rewinds: bool) -> Iterator[Member]:
    with ExitStack() as stack:
        if not rewinds:  # a zip's index is at its end
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        archive = stack.enter_context(zipfile.ZipFile(stream))
        for entry in archive.infolist():
            if not entry.is_dir():
                with archive.open(entry) as member:
                    yield entry.filename, member

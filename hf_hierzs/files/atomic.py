"""Replacing a file, or some entries of a folder, so that a failure leaves the old ones whole.

What a user names as an output goes through `outputs`, which also decides whether the old one may go.
"""

import errno
import glob
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

StrPath = str | os.PathLike[str]

_SCRATCH = ".tmp-hierzs-"
_TEMPORARY = re.compile(r"\.tmp-(?:[0-9a-f]{8}|hierzs)-")


def check_writable(path: StrPath, *, folder: bool = False) -> None:
    """Raise an OSError now if the file or folder `path` could not be written later."""
    target = Path(path).resolve()
    if target.exists() and folder and not target.is_dir():
        raise NotADirectoryError(f"Cannot write the folder {path}: a file has that name. Choose another.")
    if target.exists() and not folder and not target.is_file():
        kind = "a folder" if target.is_dir() else "not an ordinary file"
        raise OSError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    parent = target if target.is_dir() else next(above for above in target.parents if above.exists())
    if not parent.is_dir():
        raise NotADirectoryError(f"Cannot write {path}: {parent} is not a folder.")
    if not os.access(parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def naming_a_full_disk(path: StrPath) -> Iterator[None]:
    """Add the file's name to the error for a lack of space, which the system raises without one."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT) or is_temporary(path):
            raise
        raise OSError(f"Could not write {path}: {os.strerror(error.errno)}. Make room, and try again.") from error


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; if the block succeeds, that file becomes `path` in one step."""
    target = Path(path).resolve()
    if _TEMPORARY.match(target.name):  # an outer call replaces the real file
        yield target
        return
    check_writable(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".tmp-{secrets.token_hex(4)}-{target.name[-60:]}")
    mode = target.stat().st_mode if target.exists() else None
    try:
        with naming_a_full_disk(path):
            yield temporary
            flush(temporary)
        if mode is not None:
            temporary.chmod(mode)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(path: StrPath) -> None:
    """Delete the temporary files of killed calls to `replacing(path)`. No other writer of `path` may be running."""
    target = Path(path).resolve()
    for leftover in target.parent.glob(f".tmp-{'[0-9a-f]' * 8}-{glob.escape(target.name[-60:])}"):
        if leftover.is_file():
            leftover.unlink()


def is_temporary(path: StrPath) -> bool:
    """Say whether `path` is one of this module's temporary files, or lies in a scratch folder."""
    return any(map(_TEMPORARY.match, Path(path).parts))


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, and delete it afterwards. A success also deletes those that kills left."""
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent))
    try:
        with FileLock(scratch / "lock"):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for abandoned in parent.glob(f"{_SCRATCH}*"):
        with suppress(OSError):  # a writer that is still running holds its lock, and the timeout is an OSError
            with FileLock(abandoned / "lock", blocking=False):
                pass
            shutil.rmtree(abandoned)


def rename_all(renames: Iterable[tuple[Path, Path]]) -> None:
    """Rename each source to its destination, in order. A failure or an interruption takes back those already made."""
    begun = []
    try:
        for source, destination in renames:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.rename(source)
        raise


def flush(file: Path) -> None:
    """Wait until a file that was just written is on the disk."""
    with open(file, "rb+") as stream:
        os.fsync(stream.fileno())

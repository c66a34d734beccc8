"""Replacing a file or a folder so that a failure leaves the old one whole."""

import ctypes
import glob
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath, *, folder: bool = False) -> None:
    """Raise an OSError now if `replacing(path)`, or `replacing_folder(path)`, could not succeed later."""
    target = Path(path).resolve()
    if target.exists() and folder and not target.is_dir():
        raise NotADirectoryError(f"Cannot write the folder {path}: a file has that name. Choose another.")
    if target.exists() and not folder and not target.is_file():
        kind = "a folder" if target.is_dir() else "not an ordinary file"
        raise OSError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    parent = next(above for above in target.parents if above.exists())
    if not parent.is_dir():
        raise NotADirectoryError(f"Cannot write {path}: {parent} is not a folder.")
    if not os.access(parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; if the block succeeds, that file becomes `path` in one step."""
    check_writable(path)
    target = Path(path).resolve()
    temporary = _beside(target)
    try:
        yield temporary
        _flush(temporary)
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: StrPath) -> Iterator[Path]:
    """Yield an empty folder; if the block succeeds, it takes the place of `path` and of all that was in it.

    On Linux and macOS the two folders trade places in one step. Where the file system cannot do that, the old one is
    first renamed, so a kill between the two renames leaves it whole under a hidden name, until the next call.
    """
    check_writable(path, folder=True)
    target = Path(path).resolve()
    if Path.cwd().is_relative_to(target):
        raise ValueError(f"Writing {path} would replace the working directory. Name a folder of its own.")
    restore_folder(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent, _suffix(target)) as temporary:
        yield temporary
        for file in temporary.rglob("*"):
            if file.is_file():
                _flush(file)
        if not target.exists():
            temporary.rename(target)
            return
        shutil.copymode(target, temporary)
        if not _exchange(temporary, target):
            _swap_in_two_steps(temporary, target)


@contextmanager
def scratch_folder(parent: Path, suffix: str = "") -> Iterator[Path]:
    """Yield an empty folder that is hidden in `parent`, and delete it afterwards, with those that kills left there."""
    _remove_abandoned(parent, suffix)
    hidden = Path(tempfile.mkdtemp(prefix=".tmp-", suffix=suffix, dir=parent))
    try:
        with FileLock(hidden / "lock"):
            (hidden / "new").mkdir()
            yield hidden / "new"
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def remove_scratch_folders(folder: Path) -> None:
    """Delete what killed writers of `folder` left, in it or beside it."""
    _remove_abandoned(folder, "")
    _remove_abandoned(folder.parent, _suffix(folder))


def restore_folder(folder: Path) -> None:
    """Put `folder` back if a kill came between the two renames of `replacing_folder`."""
    for old in folder.parent.glob(f".old-????????{glob.escape(_suffix(folder))}"):
        if not folder.exists():
            old.rename(folder)


def _remove_abandoned(parent: Path, suffix: str) -> None:
    for hidden in parent.glob(f".tmp-????????{glob.escape(suffix)}/"):
        # A writer that is still running holds the lock, and the timeout is an OSError.
        with suppress(OSError):
            if not suffix and not _is_scratch_folder(hidden):
                continue
            with FileLock(hidden / "lock", blocking=False):
                pass
            shutil.rmtree(hidden)


def _is_scratch_folder(folder: Path) -> bool:
    """A user's ".tmp-download" has such a name too. The first release wrote a model's files straight into its own."""
    names = set(os.listdir(folder))
    return names == {"lock", "new"} or "model.safetensors" in names


def _suffix(target: Path) -> str:
    return f"-{target.name[-60:]}"


def _beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".tmp-{secrets.token_hex(4)}{_suffix(target)}")


def _flush(file: Path) -> None:
    with open(file, "rb+" if sys.platform == "win32" else "rb") as stream:
        os.fsync(stream.fileno())


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths atomically, and say whether the system could. Python has no wrapper for these calls."""
    if sys.platform == "win32":
        return False
    libc, here, swap = ctypes.CDLL(None), -100, 2  # AT_FDCWD; RENAME_EXCHANGE and RENAME_SWAP
    if hasattr(libc, "renameat2"):
        return libc.renameat2(here, bytes(first), here, bytes(second), swap) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), swap) == 0


def _swap_in_two_steps(new: Path, target: Path) -> None:
    old = target.with_name(f".old-{secrets.token_hex(4)}{_suffix(target)}")
    try:
        target.rename(old)
        new.rename(target)
    finally:
        if not target.exists():
            old.rename(target)
    old.rename(new)  # where it is deleted, now or after a kill


def remove_leftovers(path: StrPath) -> None:
    """Delete the temporary files of killed calls to `replacing(path)`. No other writer of `path` may be running."""
    target = Path(path).resolve()
    for leftover in target.parent.glob(f".tmp-{'[0-9a-f]' * 8}-{glob.escape(target.name[-60:])}"):
        if leftover.is_file():
            leftover.unlink()

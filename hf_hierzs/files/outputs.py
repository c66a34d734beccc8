"""The one rule for outputs: what a person made is never lost, and running a command twice still works.

An output is replaced only if the same `writer`, such as a command, wrote it and it has not changed since, or if the
new one is identical. Any other is set aside under a new name, which a warning gives. A hash of each output is kept in
the Hugging Face cache, so that no file of ours lies beside the user's. Without that record an output is set aside.
"""

import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from . import atomic
from .atomic import StrPath


def check_output(path: StrPath, writer: str | None, inputs: Iterable[StrPath]) -> None:
    """Refuse an output file that is one of the run's `inputs`, or a part of one, such as a model's taxonomy.

    A folder that is itself an input, such as a model that is fitted again, will be set aside instead.
    """
    target = Path(path).resolve()
    if not target.exists():
        return
    for source in (Path(source).resolve() for source in inputs if os.path.exists(source)):
        if target.is_dir():
            for entry in target.iterdir() if source == target else ():
                _record(entry, None)
        elif target.samefile(source):
            raise ValueError(f"The output {path} is one of the inputs. Give it a name of its own.")
        elif target.is_relative_to(source) and not _is_unchanged(target, writer):
            raise ValueError(f"The output {path} is a part of the input {source.name}. Give it a name of its own.")


@contextmanager
def writing(path: StrPath, writer: str | None) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; if the block succeeds, that file becomes `path`.

    With no `writer` the new file is never replaced in its turn. That is for one that holds a person's answers.
    """
    target = Path(path).resolve()
    with atomic.replacing(path) as temporary:
        yield temporary
        if not _may_go(target, temporary, writer):
            set_aside(path)
    _record(target, writer)


@contextmanager
def writing_folder(path: StrPath, writer: str, outdated: Iterable[str] = (), last: str = "") -> Iterator[Path]:
    """Yield an empty folder; if the block succeeds, its entries take the place of their namesakes in `path`.

    The `outdated` entries go too, and all others stay. If one that goes must be kept, all are set aside together.
    The entry `last`, which makes the folder usable, leaves first and arrives last, so no reader gets a mixture.
    """
    atomic.check_writable(path, folder=True)
    target = Path(path).resolve()
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with atomic.naming_a_full_disk(path), atomic.scratch_folder(target) as scratch:
            staging = scratch / "new"
            staging.mkdir()
            yield staging
            for file in _files(staging):
                atomic.flush(file)
            new = sorted(os.listdir(staging), key=lambda name: name == last)
            old = [name for name in dict.fromkeys([*reversed(new), *outdated]) if os.path.lexists(target / name)]
            is_kept = not all(_may_go(target / name, staging / name, writer) for name in old)
            is_confined = os.path.ismount(target) or not os.access(target.parent, os.W_OK)
            aside = _unused_name(target / target.name if is_confined else target) if is_kept else scratch / "old"
            aside.mkdir()
            leaving = [(target / name, aside / name) for name in old]
            atomic.rename_all(leaving + [(staging / name, target / name) for name in new])
    finally:
        if is_new and not os.listdir(target):
            target.rmdir()
    for name in new:
        _record(target / name, writer)
    if is_kept:
        warnings.warn(f"What {path} held was set aside as {aside}, so that nothing is lost.", stacklevel=3)


def set_aside(path: StrPath) -> None:
    """Give a file an unused name beside its own, and say which."""
    target = Path(path).resolve()
    aside = _unused_name(target)
    target.rename(aside)
    warnings.warn(f"What {path} held was set aside as {aside}, so that nothing is lost.", stacklevel=3)


def content_hash(path: Path) -> str:
    """Hash a file, or the files of a folder with their names."""
    if path.is_dir():
        listing = [(file.relative_to(path).as_posix(), content_hash(file)) for file in _files(path)]
        return hashlib.sha256(repr(listing).encode()).hexdigest()
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _may_go(old: Path, new: Path, writer: str | None) -> bool:
    if not old.exists() or (old.is_file() and not old.stat().st_size):
        return True
    return _is_unchanged(old, writer) or (new.exists() and content_hash(old) == content_hash(new))


def _is_unchanged(path: Path, writer: str | None) -> bool:
    try:
        return _record_file(path).read_text(encoding="utf-8") == f"{writer} {content_hash(path)}"
    except OSError:
        return False


def _record(path: Path, writer: str | None) -> None:
    with suppress(OSError):  # a cache that cannot be written costs only a needless copy
        record = _record_file(path)
        if writer is None or atomic.is_temporary(path):
            record.unlink(missing_ok=True)
            return
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{writer} {content_hash(path)}", encoding="utf-8")


def _record_file(path: Path) -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "hf_hierzs", "default", "outputs", hashlib.sha256(os.fsencode(path)).hexdigest())


def _unused_name(path: Path) -> Path:
    """Return `labelled.old-1.csv.gz` for `labelled.csv.gz`, so that it still opens as what it is."""
    found = None if path.is_dir() else re.search(r"(?<=.)\.\w+(\.gz)?(\.partial)?$", path.name)
    stem, suffix = (path.name[: found.start()], found[0]) if found else (path.name, "")
    names = (path.with_name(f"{stem}.old-{number}{suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))

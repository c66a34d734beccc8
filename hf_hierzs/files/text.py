"""Bytes to lines: compression, encodings and line ends."""

import codecs
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from .atomic import StrPath

MAX_LINE = 16_000_000
MAX_TEXT = 1_000_000_000

# Bytes that cannot be decoded become a lone surrogate, which no decoded text holds, so that one bad line
# can be reported without ending the read.
BAD_BYTE = "\udcff"
codecs.register_error("hf_hierzs.mark", lambda error: (BAD_BYTE, cast(UnicodeDecodeError, error).end))

_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_MOST_CHAOS = 0.5  # the library's default, 0.2, turns down short files with a few symbols
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"PK\x03\x04": "a zip archive or a workbook, not text. Unpack it, or save it as CSV",
    b"{\\rtf": "a rich-text (RTF) document. Save it as plain text",
    b"%PDF-": "a PDF. Extract its text first",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
}


def suffix_of(path: StrPath) -> str:
    """Return the lower-case suffix that names the format: `.csv` for `Tickets.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file for reading, through gzip if its content is gzipped."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it.")
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    with open(path, "rb") as stream:
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is a damaged or unfinished gzip file ({error}). Copy it again.") from None


def first_bytes(path: StrPath, size: int = 4096) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(size)


def find_encoding(path: StrPath, encoding: str | None = None) -> str:
    """Return `encoding` if it exists, or else the one that charset_normalizer finds."""
    head = first_bytes(path)
    for magic, advice in _NOT_TEXT.items():
        if head.startswith(magic):
            raise ValueError(f"{path} is {advice}.")
    if encoding:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"There is no encoding {encoding!r}. Try utf-8, utf-16, cp1252 or shift_jis.") from None
        return encoding
    # Almost any bytes are valid UTF-16, so without a BOM it is offered only for a file that is full of zero bytes.
    is_wide = head.count(0) > len(head) / 8 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_wide and len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(8, len(head) / 20):
        raise ValueError(f"{path} does not look like text. If it is, name its encoding with --encoding.")
    number, line, sample = (1, head, head) if is_wide else _first_non_ascii(path)
    # The library is not asked about valid UTF-8: it takes some, such as Word's bullets, for Windows-1252.
    if not is_wide and line.decode(errors="replace").encode() == line:
        return "utf-8"
    best = from_bytes(sample, cp_isolation=_WIDE if is_wide else ["cp1252"], threshold=_MOST_CHAOS).best()
    if best is None:
        raise ValueError(
            f"{path}, line {number}: the file is not UTF-8, and its encoding could not be told. "
            "Name it with --encoding (cp1252, cp1251, shift_jis, gb18030, ...), or save it as UTF-8."
        )
    if best.encoding == "cp1252":
        shown = re.findall(r".{0,15}[^\x00-\x7f].{0,15}", line.decode("cp1252"))[0].strip()
        warnings.warn(
            f"{path} is not UTF-8 and was read as Windows-1252 (line {number}: {shown!r}). "
            "If that looks wrong, name its encoding with --encoding.",
            stacklevel=2,
        )
    return best.encoding.replace("_", "-")


def _first_non_ascii(path: StrPath) -> tuple[int, bytes, bytes]:
    """Return the number of the first line that is not ASCII, its bytes, and the same with those around them.

    That line shows the encoding. A damaged byte further down then spoils its own row only.
    """
    number = 1
    with open_bytes(path) as stream:
        while (block := stream.read(1 << 20) + stream.readline(MAX_LINE)) and block.isascii():
            number += block.count(b"\n")
    lines = block.splitlines(keepends=True) or [b""]
    first = next((i for i, line in enumerate(lines) if not line.isascii()), 0)
    above, below = b"".join(lines[:first])[-200:], b"".join(lines[first + 1 :])[:200]
    return number + first, lines[first], above + lines[first] + below


def read_lines(path: StrPath, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, with its own line end. Bytes that cannot be decoded become `BAD_BYTE`."""
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, "hf_hierzs.mark", newline="") as text:
        for number, line in enumerate(_whole_lines(text), 1):
            if len(line) > MAX_LINE:
                raise ValueError(f"{path}, line {number}: the line is longer than {MAX_LINE:,} characters, the limit.")
            yield number, line.lstrip("\ufeff") if number == 1 else line


def _whole_lines(text: IO[str]) -> Iterator[str]:
    """Yield the lines, taking as one line end the CR CR LF that scripts on Windows often write."""
    line = text.readline(MAX_LINE + 1)
    while line:
        following = text.readline(MAX_LINE + 1)
        if following == "\r\n" and line.endswith("\r"):
            line, following = line + following, text.readline(MAX_LINE + 1)
        yield line
        line = following


def bad_bytes(encoding: str) -> str:
    return f"some bytes are not valid {encoding}. Correct them, or name the file's encoding with --encoding"


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """Return a file's text with `\\n` line ends and no BOM. Gzip, UTF-16 and Windows-1252 are recognised."""
    encoding = find_encoding(path, encoding)
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, "hf_hierzs.mark") as decoded:
        blocks = iter(lambda: decoded.read(1_000_000), "")
        text = "".join(islice(blocks, MAX_TEXT // 1_000_000)).lstrip("\ufeff")
        if decoded.read(1):
            raise ValueError(f"{path} holds more than {MAX_TEXT:,} characters, the limit for a file read whole.")
    if BAD_BYTE in text:
        line = text.count("\n", 0, text.index(BAD_BYTE)) + 1
        raise ValueError(f"{path}, line {line}: {bad_bytes(encoding)}.")
    return text

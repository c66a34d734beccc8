"""Bytes to lines: compression, encodings and line ends."""

import codecs
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from .atomic import StrPath

MAX_LINE = 16_000_000
MAX_TEXT = 1_000_000_000

# Bytes that cannot be decoded become a lone surrogate, which no decoded text holds, so that one bad line
# can be reported without ending the read.
BAD_BYTE = "\udcff"
codecs.register_error("hf_hierzs.mark", lambda error: (BAD_BYTE, cast(UnicodeDecodeError, error).end))

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"PK\x03\x04": "a zip archive or a workbook, not text. Unpack it, or save it as CSV",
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
    """Return `encoding` if it exists, or else the one that the whole file's bytes point to."""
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
    for bom, name in _BOMS.items():
        if head.startswith(bom):
            return name
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(8, len(head) / 20):
        raise ValueError(f"{path} does not look like text. If it is, name its encoding with --encoding.")
    return _utf8_or_windows(path)


def _utf8_or_windows(path: StrPath) -> str:
    """Tell UTF-8 with a few damaged bytes from Windows-1252, in which hardly any accent is valid UTF-8."""
    valid = invalid = in_runs = 0
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    with open_bytes(path) as stream:
        while block := stream.read(1 << 20):
            text = decoder.decode(block)
            if not text.isascii():
                readable = len(text.encode("utf-8", "ignore").decode())
                invalid += len(text) - readable
                valid += readable - len(text.encode("ascii", "ignore"))
                if readable < len(text):
                    in_runs += sum(map(len, re.findall(rb"[\x80-\xff]{3,}", block)))
    invalid += len(decoder.decode(b"", final=True))
    # Cyrillic, Greek and East Asian code pages give long runs of high bytes, some of them valid UTF-8 by chance.
    other_script = in_runs > max(invalid / 2, 8)
    if valid >= invalid or (valid * 10 >= invalid and not other_script):
        return "utf-8"
    number, line = next((n, line) for n, line in read_lines(path, "utf-8") if BAD_BYTE in line)
    if other_script:
        raise ValueError(
            f"{path}, line {number}: the file is neither UTF-8 nor Windows-1252. "
            "Name its encoding with --encoding (cp1251, shift_jis, gb18030, ...), or save it as UTF-8."
        )
    start = max(line.index(BAD_BYTE) - 15, 0)
    line = next(line for n, line in read_lines(path, "cp1252") if n == number)
    sample = line[start : start + 30].strip().replace(BAD_BYTE, "\ufffd")
    warnings.warn(
        f"{path} is not UTF-8 and was read as Windows-1252 (line {number}: {sample!r}). "
        "If that looks wrong, name its encoding with --encoding.",
        stacklevel=2,
    )
    return "cp1252"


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
        blocks = []
        for block in iter(lambda: decoded.read(1_000_000), ""):
            blocks.append(block)
            if len(blocks) * 1_000_000 > MAX_TEXT:
                raise ValueError(f"{path} holds more than {MAX_TEXT:,} characters, the limit for a file read whole.")
    text = "".join(blocks).lstrip("\ufeff")
    if BAD_BYTE in text:
        line = text.count("\n", 0, text.index(BAD_BYTE)) + 1
        raise ValueError(f"{path}, line {line}: {bad_bytes(encoding)}.")
    return text

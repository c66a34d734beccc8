"""How much a visitor may ask for."""

import gzip
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from pyarrow import parquet

UNPACKED_RATIO = 20


@dataclass(frozen=True)
class Limits:
    """The most `megabytes` in an upload, `rows` in a table, `labels` in a taxonomy and `characters` in a typed text."""

    megabytes: float = 20
    rows: int = 100_000
    labels: int = 50_000
    characters: int = 100_000

    @property
    def upload_bytes(self) -> int:
        return int(self.megabytes * 2**20)

    def check_file(self, path: Path) -> None:
        """Refuse a file that is too large, or that would be once unpacked."""
        if path.stat().st_size > self.upload_bytes:
            raise ValueError(f"{path.name} is over the limit of {self.megabytes:g} MB.")
        most = UNPACKED_RATIO * self.upload_bytes
        if _unpacked_size(path, most) > most:
            raise ValueError(
                f"{path.name} unpacks to more than {UNPACKED_RATIO * self.megabytes:g} MB. "
                "Split it, or use `hierzs classify`."
            )

    def check_count(self, count: int, kind: str, what: str) -> None:
        """Refuse `what` if it has too many `rows`, `labels` or `characters`."""
        if count > (most := getattr(self, kind)):
            raise ValueError(f"{what} has {count:,} {kind}, and this page takes {most:,}. Use `hierzs classify`.")


def _unpacked_size(path: Path, most: int) -> int:
    with path.open("rb") as file:
        start = file.read(4)
    try:
        if start == b"PAR1":
            metadata = parquet.read_metadata(path)
            stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
            return max(stored, 8 * metadata.num_rows * metadata.num_columns)  # repeated cells are stored once
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist())
        with gzip.open(path) as stream:
            return stream.seek(most + 1)
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile):
        return 0  # not packed, or damaged, which its reader will say

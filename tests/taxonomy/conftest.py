import pytest

from hf_hierzs.taxonomy import Taxonomy


@pytest.fixture
def read(tmp_path):
    """Write `text` to a file called `name`, and load it."""

    def read(text, name="labels.txt", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Taxonomy.load(path, **options)

    return read

import errno

import pytest

from hf_hierzs.files import atomic
from hf_hierzs.files.extras import require


def test_a_full_disk_is_reported_with_the_name_of_the_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match=r"write .*out\.csv: No space left"), atomic.replacing(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic.replacing(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(ImportError, match=r'pip install "\.\[skos\]"'):
        require("no_such_module", extra="skos")

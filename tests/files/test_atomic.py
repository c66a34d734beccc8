from pathlib import Path

import pytest

from hf_hierzs.files import atomic
from hf_hierzs.files.extras import require


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "old").write_text("old")
    return tmp_path / "model"


def contents(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(model, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(atomic, "_exchange", lambda *_: False)
    with atomic.replacing_folder(model) as folder:
        (folder / "new").write_text("new")
        assert contents(model) == ["old"]
    assert contents(model.parent) == ["model", "model/new"]


def test_an_interrupted_save_leaves_the_old_folder(model):
    with pytest.raises(KeyboardInterrupt), atomic.replacing_folder(model) as folder:
        (folder / "new").write_text("half")
        raise KeyboardInterrupt
    assert contents(model.parent) == ["model", "model/old"]


def test_an_interruption_between_the_two_renames_restores_the_old_folder(model, monkeypatch):
    rename = Path.rename

    def interrupted(self, target):
        if self.parent.name.startswith(".tmp-"):
            raise KeyboardInterrupt
        return rename(self, target)

    monkeypatch.setattr(atomic, "_exchange", lambda *_: False)
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic.replacing_folder(model):
        pass
    assert contents(model.parent) == ["model", "model/old"]


def test_the_working_directory_is_never_replaced(model, monkeypatch):
    monkeypatch.chdir(model)
    with pytest.raises(ValueError, match="working directory"), atomic.replacing_folder("."):
        pass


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

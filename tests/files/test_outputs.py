from pathlib import Path

import pytest
from huggingface_hub import constants

from hf_hierzs.cli.main import main
from hf_hierzs.files import atomic
from hf_hierzs.files.outputs import check_output, writing, writing_folder


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def write(path, text, writer="classify"):
    with writing(path, writer) as temporary:
        temporary.write_text(text)


def write_folder(path, writer="fit", **files):
    with writing_folder(path, writer, outdated=["extra"], last="config") as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def contents():
    return {file.as_posix(): file.read_text() for file in Path().rglob("*") if file.is_file()}


def test_an_unchanged_output_is_replaced_and_an_edited_one_is_set_aside():
    write("out.csv.gz", "first")
    write("out.csv.gz", "second")
    assert contents() == {"out.csv.gz": "second"}
    for number in (1, 2):
        Path("out.csv.gz").write_text(f"edit {number}")
        with pytest.warns(UserWarning, match=rf"set aside as .*out\.old-{number}\.csv\.gz"):
            write("out.csv.gz", "third")
    assert contents() == {"out.csv.gz": "third", "out.old-1.csv.gz": "edit 1", "out.old-2.csv.gz": "edit 2"}


@pytest.mark.parametrize(("first", "second"), [("pick", "classify"), (None, "classify"), (None, None)])
def test_the_file_of_another_writer_or_with_answers_is_set_aside(first, second):
    write("out.csv", "first", first)
    with pytest.warns(UserWarning, match="set aside"):
        write("out.csv", "second", second)
    assert contents() == {"out.csv": "second", "out.old-1.csv": "first"}


def test_a_file_that_is_named_like_a_temporary_one_is_set_aside_too():
    Path(".tmp-out.csv").write_text("mine")
    with pytest.warns(UserWarning, match="set aside"):
        write(".tmp-out.csv", "new")
    assert contents() == {".tmp-out.csv": "new", ".tmp-out.old-1.csv": "mine"}


def test_without_a_cache_the_same_output_leaves_no_copy(monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", __file__)
    write("out.csv", "same")
    write("out.csv", "same")
    assert contents() == {"out.csv": "same"}


def test_a_failure_sets_nothing_aside():
    Path("out.csv").write_text("mine")
    with pytest.raises(KeyboardInterrupt), writing("out.csv", "classify"):
        raise KeyboardInterrupt
    assert contents() == {"out.csv": "mine"}


def test_an_input_or_a_part_of_one_is_refused():
    write_folder("model", config="1")
    Path("link").symlink_to("model/config")
    with pytest.raises(ValueError, match="one of the inputs"):
        check_output("link", "classify", ["model/config"])
    with pytest.raises(ValueError, match="part of the input model"):
        check_output("model/config", "classify", ["model"])
    write("model/out.csv", "first")
    check_output("model/out.csv", "classify", ["model"])


def test_a_folder_keeps_other_entries_and_is_set_aside_whole_if_edited():
    write_folder("model", config="1", weights="1", extra="1")
    Path("model/notes").write_text("mine")
    write_folder("model", config="2", weights="2")
    assert contents() == {"model/config": "2", "model/weights": "2", "model/notes": "mine"}
    Path("model/config").write_text("edit")
    with pytest.warns(UserWarning, match=r"model\.old-1"):
        write_folder("model", config="3", weights="3")
    aside = {"model.old-1/config": "edit", "model.old-1/weights": "2"}
    assert contents() == {"model/config": "3", "model/weights": "3", "model/notes": "mine"} | aside


def test_a_folder_that_is_also_an_input_is_set_aside():
    write_folder("model", config="1")
    check_output("model", "fit", ["./model"])
    with pytest.warns(UserWarning, match="set aside"):
        write_folder("model", config="2")
    assert contents() == {"model/config": "2", "model.old-1/config": "1"}


@pytest.mark.parametrize("step", range(4))
def test_an_interruption_at_any_rename_leaves_the_old_folder(monkeypatch, step):
    write_folder("model", config="1", weights="1")
    rename, steps = Path.rename, iter(range(100))

    def interrupted(self, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder("model", config="2", weights="2")
    assert contents() == {"model/config": "1", "model/weights": "1"}


def test_what_a_kill_left_is_removed_but_not_the_files_of_a_running_writer():
    Path("model/.tmp-hierzs-abcd1234/new").mkdir(parents=True)
    with atomic.scratch_folder(Path("model")) as running:
        write_folder("model", config="1")
        assert [folder.name for folder in Path("model").glob(".tmp-*")] == [running.name]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("classify a.csv --taxonomy b.csv --output ./b.csv", "one of the inputs"),
        ("pick a.csv --answers a.csv --answers b.csv --output b.csv", "one of the inputs"),
        (
            "classify a.csv --taxonomy a.csv --taxonomy b.csv",
            "--taxonomy takes one value, and was given both a.csv and",
        ),
        ("classify a.csv --multi-label true --no-multi-label", "--no-multi-label takes one value"),
        ("train --train a.csv --output m --learning-rate 1 --learning_rate=2", "--learning-rate was given twice"),
    ],
)
def test_every_command_refuses_to_write_an_input_or_to_drop_a_value(words, message, capsys):
    Path("a.csv").touch()
    Path("b.csv").touch()
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err

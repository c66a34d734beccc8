import subprocess
import sys
from pathlib import Path

import datasets
import pytest
from hub_server import loopback_hub

from hf_hierzs.cli.main import main
from hf_hierzs.data.builders import BUILDERS
from hf_hierzs.data.bundle import dataset_taxonomy, dataset_unseen, is_dataset, load_split, split_names
from hf_hierzs.data.card import dataset_card
from hf_hierzs.data.examples import read_examples
from hf_hierzs.data.prepare import prepare_dataset

HUB_CARDS = Path(__file__).parents[2] / "hub_cards"


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_table_is_split_by_seed_and_brings_its_taxonomy(build, table, shops, tmp_path):
    splits = build("table", table, taxonomy=shops)
    assert {split: len(rows) for split, rows in splits.items()} == {"train": 32, "validation": 4, "test": 4}
    rows = splits["train"] | splits["validation"] | splits["test"]
    assert (len(rows), rows["text 0"]) == (40, ["Food", "Restaurants", "Pizza"])
    assert (dataset_taxonomy(tmp_path / "out"), dataset_unseen(tmp_path / "out")) == (shops, None)
    assert build("table", table, taxonomy=shops) == splits != build("table", table, taxonomy=shops, seed=1)


def test_texts_with_an_unseen_label_are_halved_into_validation_and_test(build, table, shops, tmp_path):
    splits = build("table", table, taxonomy=shops, unseen=["restaurants"])
    assert dataset_unseen(tmp_path / "out") == ["Restaurants", "Pizza", "Sushi"]
    unseen = {split: ["Pizza" in labels for labels in rows.values()] for split, rows in splits.items()}
    assert unseen == {"train": [False] * 30, "validation": [True] * 5, "test": [True] * 5}


def test_a_folder_of_tables_keeps_its_splits(build, shops, tmp_path):
    source = tmp_path / "mine"
    source.mkdir()
    for split in ("train", "dev", "test"):
        (source / f"{split}.csv").write_text(f"said,about\n{split},Books\n")
    shops.save(source / "taxonomy.json")
    (source / "unseen.txt").write_text("Sushi\n")
    splits = build("table", source, text_columns="said", label_column="about")
    assert splits == {"train": {"train": ["Books"]}, "validation": {"dev": ["Books"]}, "test": {"test": ["Books"]}}
    assert dataset_unseen(tmp_path / "out") == ["Sushi"]


def test_several_text_columns_stay_apart_as_fields(shops, tmp_path):
    source = tmp_path / "mine"
    source.mkdir()
    (source / "train.csv").write_text("Title,Body,label\nA novel,Long,Books\n")
    (source / "test.csv").write_text("body,title,label\nShort,,Books\n")
    folder = prepare_dataset("table", tmp_path / "out", source, taxonomy=shops, text_columns=["title", "body"])
    assert load_split(folder, "train")["text"] == [{"title": "A novel", "body": "Long"}]
    for fields in ((), ("title", "body")):
        (text,) = read_examples(folder, shops, split="test", fields=fields).texts
        assert text.fields == {"title": "", "body": "Short"}


def test_a_rebuild_serves_the_new_rows_and_keeps_the_users_files(build, table, shops, tmp_path):
    build("table", table, taxonomy=shops, unseen=["Pizza"])
    (tmp_path / "out/notes.txt").write_text("mine")
    for text in ("one", "two"):
        table.write_text(f"text,label\n{text},Books\n")
        assert build("table", table, taxonomy=shops) == {"train": {text: ["Books"]}}
    left = sorted(file.name.partition("-")[0] for file in contents(tmp_path / "out"))
    assert left == ["README.md", "notes.txt", "taxonomy.json", "train"]
    with pytest.raises(ValueError, match=r"has no 'test' split\. It has: train"):
        load_split(tmp_path / "out", "test")


def test_a_card_that_a_person_edited_is_set_aside(build, table, shops, tmp_path):
    build("table", table, taxonomy=shops)
    (tmp_path / "out/README.md").write_text("Mine")
    with pytest.warns(UserWarning, match="set aside"):
        build("table", table, taxonomy=shops)
    assert (tmp_path / "out.old-1/README.md").read_text() == "Mine"


def test_a_failed_build_leaves_the_old_one_whole(build, table, shops, tmp_path):
    build("table", table, taxonomy=shops)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="'pizza' is not in the taxonomy"):
        build("table", table, taxonomy=["Other"])
    assert contents(tmp_path) == before


def test_mistakes_are_refused_before_the_build(table, shops, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(ValueError, match=r"no dataset called 'reuters'\. Choose from reuters21578"):
        prepare_dataset("reuters", out, table)
    with pytest.raises(ValueError, match=r"cannot be downloaded.*--source"):
        prepare_dataset("rcv1", out)
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        prepare_dataset("wos", out, tmp_path / "nowhere")
    with pytest.raises(TypeError, match="no option 'tree'"):
        prepare_dataset("wos", out, table, tree=True)
    with pytest.raises(ValueError, match="needs a taxonomy"):
        prepare_dataset("table", out, table)
    assert list(tmp_path.iterdir()) == [table]


def test_the_command_prints_the_folder(table, shops, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    Path("held.txt").write_text("Books\n")
    flags = ["--source", table.name, "--taxonomy", "shops.json", "--unseen", "held.txt", "--output", "text"]
    assert main(["dataset", "table", *flags]) == 0
    assert capsys.readouterr() == (f"{tmp_path / 'text'}\n", "")
    assert split_names("text") == ["train", "validation", "test"]
    assert load_split("text", "test")["labels"] == [["Books"]] * 5


def test_a_mistyped_path_is_not_a_hub_id(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    names = [
        "data",
        "user/set",
        "user/set-v1.2",
        "data/set",
        "user/set.csv",
        "set",
        "/a/b",
        table,
        Path("user/set"),
        [],
    ]
    assert [name for name in names if is_dataset(name)] == ["data", "user/set", "user/set-v1.2"]


def test_a_folder_of_spreadsheets_keeps_cells_as_typed(tmp_path):
    (tmp_path / "dev.csv").write_text("text;label\nNA;007\n")
    assert split_names(tmp_path) == ["validation"]
    assert list(load_split(tmp_path, "validation")) == [{"text": "NA", "label": "007"}]
    (tmp_path / "validation.tsv").touch()
    with pytest.raises(ValueError, match="could be the validation split"):
        split_names(tmp_path)


def test_a_folder_from_save_to_disk_is_read(tmp_path):
    datasets.DatasetDict(test=datasets.Dataset.from_dict({"text": ["a"]})).save_to_disk(tmp_path / "saved")
    assert (split_names(tmp_path / "saved"), load_split(tmp_path / "saved", "test")["text"]) == (["test"], ["a"])


@pytest.mark.parametrize("name", BUILDERS)
def test_the_published_cards_are_up_to_date(name):
    card = (HUB_CARDS / name / "README.md").read_text(encoding="utf-8")
    assert card == dataset_card(name), "Run: python -m hf_hierzs.data.card hub_cards"


ROUND_TRIP = """
import sys
from pathlib import Path

import datasets, evaluate, huggingface_hub, pytest
from hf_hierzs.cli.main import main
from hf_hierzs.data.bundle import dataset_taxonomy, dataset_unseen, load_split, split_names
from hf_hierzs.data.prepare import prepare_dataset

push = ["dataset", "table", "--source", "table.csv", "--taxonomy", "shops.json", "--output", "out", "--push-to-hub"]
assert main([*push, "me/shops", "--unseen", "held.txt"]) == 0
local = datasets.load_dataset("out")
for streaming in (False, True):
    remote = datasets.load_dataset("me/shops", streaming=streaming)
    assert {name: list(rows) for name, rows in remote.items()} == {name: list(rows) for name, rows in local.items()}
assert list(datasets.load_dataset("out", streaming=True)["test"]) == list(local["test"])
assert (dataset_unseen("me/shops"), split_names("me/shops")) == (["Pizza"], list(local))

huggingface_hub.create_repo("me/hierarchical_classification", repo_type="space", space_sdk="static")
huggingface_hub.upload_folder(repo_id="me/hierarchical_classification", repo_type="space", folder_path=sys.argv[1])
for place in ("me/hierarchical_classification", sys.argv[1]):
    results = evaluate.load(place).compute(
        predictions=[["Food"]] * 5, references=local["test"]["labels"], taxonomy=dataset_taxonomy("me/shops")
    )
    assert results["example_f1"] == 0.5

Path("table.csv").write_text("text,label\\nnew,Books\\n")
assert main([*push, "me/shops"]) == 0
assert list(load_split("me/shops", "train")) == [{"text": "new", "labels": ["Books"]}]
assert dataset_unseen("me/shops") is None
with pytest.raises(FileNotFoundError, match="Could not read the dataset me/nothing"):
    dataset_taxonomy("me/nothing")

huggingface_hub.create_repo("me/open", repo_type="dataset", private=False)
for options in ({"push_to_hub": "me/open"}, {"push_to_hub": "me/new", "private": False}):
    with pytest.raises(ValueError, match="licence of Yelp forbids"):
        prepare_dataset("yelp", "reviews", "yelp", taxonomy="shops.json", **options)
prepare_dataset("yelp", "reviews", "yelp", taxonomy="shops.json", push_to_hub="me/yelp")
assert main([*push, "me/open"]) == 2
huggingface_hub.create_repo("me/published", repo_type="dataset", private=False)
card = dict(path_in_repo="README.md", repo_id="me/published", repo_type="dataset")
huggingface_hub.upload_file(path_or_fileobj=b"Our own words", **card)
assert main([*push, "me/published", "--public"]) == 0
assert len(load_split("me/published", "train")) == 1
"""


@pytest.mark.slow
def test_datasets_and_the_metric_survive_the_hub(table, yelp, shops, tmp_path):
    shops.save(tmp_path / "shops.json")
    (tmp_path / "held.txt").write_text("Pizza\n")
    with loopback_hub(tmp_path) as hub:
        command = [sys.executable, "-c", ROUND_TRIP, HUB_CARDS / "hierarchical_classification"]
        subprocess.run(command, env=hub.env, cwd=tmp_path, check=True, timeout=600)
    private = {name: repo.private for (kind, name), repo in hub.repos.items() if kind == "dataset" and repo.files}
    assert private == {"me/shops": True, "me/yelp": True, "me/published": False}
    assert hub.files("me/published", "dataset")["README.md"].endswith(b"Our own words")
    assert {Path(path): content for path, content in hub.files("me/shops", "dataset").items()} == contents(
        tmp_path / "out"
    )


def test_a_source_that_is_no_path_is_refused(tmp_path):
    with pytest.raises(TypeError, match="path of a file or a folder, not a dict"):
        prepare_dataset("table", tmp_path / "out", {"text": ["a"], "label": ["A"]}, taxonomy=["A"])

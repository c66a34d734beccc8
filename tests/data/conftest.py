import json

import datasets
import pytest

from hf_hierzs.data.prepare import prepare_dataset


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture
def build(tmp_path):
    """Build into `tmp_path / "out"`, and return what plain `load_dataset` reads: per split, text to labels."""

    def run(name, source=None, **options):
        splits = datasets.load_dataset(prepare_dataset(name, tmp_path / "out", source, **options))
        return {split: {row["text"]: row["labels"] for row in rows} for split, rows in splits.items()}

    return run


@pytest.fixture
def table(tmp_path):
    """Forty rows for the `shops` taxonomy, ten for each of four labels."""
    file = tmp_path / "table.csv"
    rows = [f"text {i},{label}\n" for i, label in enumerate(["pizza", "Food > Bakeries", "Museums", "Books"] * 10)]
    file.write_text("text,label\n" + "".join(rows))
    return file


@pytest.fixture
def yelp(tmp_path):
    folder = tmp_path / "yelp"
    folder.mkdir()
    businesses = {
        "a": "Pizza, Restaurants, Unlisted",
        "b": "Books, Mags, Music & Video, Museums",
        "c": None,
        "d": ["Bakeries"],
    }
    files = {
        "yelp_academic_dataset_business.json": [{"business_id": k, "categories": v} for k, v in businesses.items()],
        "yelp_academic_dataset_review.json": [{"business_id": k, "text": f"{k}{i}"} for i in (1, 2) for k in "abcde"],
    }
    for name, records in files.items():
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder

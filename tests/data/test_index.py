import pandas as pd
import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.data.index import read_index

JOBS = Taxonomy.from_records(
    [{"id": "7", "name": "Crafts", "parents": []}]
    + [{"id": code, "name": name, "parents": ["7"]} for code, name in [("0751", "Bakers"), ("7126", "Plumbers")]]
)
INDEX = (("Baker, bread", "0751"), ("Pastry cook", "0751"), ("Gas fitter", "7126"))


@pytest.mark.parametrize(
    "content",
    [
        'phrase,label\n"Baker, bread",0751\nPastry cook,Bakers\nGas fitter,7126\n',
        "0751\tBaker, bread\n751\tPastry cook\n7126\tGas fitter\n",
        "Index of occupations\n\nEd. 2;Ed. 1;Group;Entry\n;;;B\n0751;7412;Bakers;Baker, bread\n"
        "0751;7412;Bakers;Pastry cook\n****;;;Fitter, see its kind\n7126;7126;Plumbers;Gas fitter\n",
    ],
)
def test_an_index_is_read_as_published(tmp_path, content):
    (tmp_path / "index.csv").write_text(content)
    assert read_index(tmp_path / "index.csv", JOBS) == INDEX


def test_an_index_in_memory():
    with_ancestors = [{"text": phrase, "labels": ["7", code]} for phrase, code in INDEX]
    for source in (INDEX, dict(INDEX), pd.DataFrame(INDEX), with_ancestors):
        assert read_index(source, JOBS) == INDEX


def test_unknown_codes_are_named_by_line(tmp_path):
    (tmp_path / "index.csv").write_text("code,title\n0751,Baker\n9999,Pilot\n7126,Fitter\n8888,Diver\n")
    with pytest.raises(ValueError, match=r"line 3: The label '9999' is not.*line 5 \('8888'\)"):
        read_index(tmp_path / "index.csv", JOBS)


def test_two_editions_that_both_fit_are_refused():
    with pytest.raises(ValueError, match="each of 'first', 'second' could hold the labels"):
        read_index({"entry": ["Baker"], "first": ["0751"], "second": ["7126"]}, JOBS)

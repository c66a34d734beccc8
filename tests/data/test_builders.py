import bz2
import io
import json
import shutil
import tarfile
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import openpyxl
import pytest
from hub_server import serving

from hf_hierzs.data.builders import BUILDERS
from hf_hierzs.data.bundle import dataset_taxonomy, dataset_unseen
from hf_hierzs.data.prepare import prepare_dataset
from hf_hierzs.taxonomy import Taxonomy

pytestmark = pytest.mark.filterwarnings("ignore:The source gave", "ignore:Left out categories")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def story(split, topics, text):
    codes = "".join(f"<D>{topic}</D>" for topic in topics)
    return (
        f'<REUTERS TOPICS="NO" LEWISSPLIT="{split}"><TOPICS>{codes}</TOPICS><PLACES><D>peru</D></PLACES>\n'
        f"<TEXT>&#2;{text}&#3;</TEXT></REUTERS>\n"
    ).encode("latin-1")


REUTERS = {
    "reut2-000.sgm": story("TRAIN", ["tea", "gas", "tea"], "<TITLE>T &lt;X></TITLE><BODY>Café</BODY>")
    + story("TRAIN", [], "<TITLE>No topic</TITLE>")
    + story("NOT-USED", ["tin"], "<TITLE>Unused</TITLE>")
    + story("TEST", ["tea"], "**<TITLE>Brief\n</TITLE>Blah blah blah.")
    + story("TEST", ["gas"], "Unprocessed"),
    "cat-descriptions_120396.txt": b"Petrol (GAS)\nTEA\n",
}
REUTERS_ROWS = {"train": {"T <X>\nCafé": ["gas", "tea"]}, "test": {"Brief": ["tea"], "Unprocessed": ["gas"]}}


def workbook(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Y1", "Y2", "Y", "Domain", "area", "keywords", "Abstract"])
    for domain, area, abstract in rows:
        book.active.append([0, 0, 0, f"{domain} ", f" {area}  ", "words", abstract])
    book.save(buffer)
    return buffer.getvalue()


def newsitem(number, topics, regions=("UK",)):
    codes = "".join(
        f'<codes class="bip:{kind}:1.0">' + "".join(f'<code code="{code}"/>' for code in values) + "</codes>"
        for kind, values in (("countries", regions), ("topics", topics))
    )
    return (
        f'<?xml version="1.0" encoding="iso-8859-1" ?><newsitem itemid="{number}"><title>UK: no</title>'
        f"<headline>{number}</headline><text><p>£1</p><p>Two</p></text><metadata>{codes}</metadata></newsitem>"
    ).encode("latin-1")


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Serve `tmp_path` on the loopback address, and return that address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    with serving(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    ) as server:
        yield f"http://127.0.0.1:{server.server_port}"


def move(monkeypatch, name, url):
    monkeypatch.setattr(BUILDERS[name], "about", replace(BUILDERS[name].about, url=url))


def test_reuters_is_downloaded_and_read(build, tmp_path, publisher, monkeypatch):
    move(monkeypatch, "reuters21578", f"{publisher}/download")
    with pytest.raises(ConnectionError, match=r"Could not download .*/download.*--source"):
        build("reuters21578")
    write_tar(tmp_path / "download", REUTERS)
    with pytest.warns(UserWarning, match=r"gave 1 / 0 / 2 texts.*the paper has 7,002 / 778 / 3,022"):
        assert build("reuters21578") == REUTERS_ROWS
    assert dataset_taxonomy(tmp_path / "out").names == ("Petrol", "Tea")


def test_an_archive_cannot_write_outside_its_folder(build, tmp_path):
    outside = tmp_path / "escaped.sgm"
    files = REUTERS | {str(outside): b"x", "../../../escaped.sgm": b"x"}
    (tmp_path / "r.zip").write_bytes(zipped(files))
    for source in (write_tar(tmp_path / "r.tgz", files), tmp_path / "r.zip"):
        assert build("reuters21578", source) == REUTERS_ROWS
    assert not list(tmp_path.parent.rglob(outside.name))


@pytest.mark.parametrize("cut", [4, 150])
def test_a_cut_off_archive_is_refused(build, tmp_path, cut):
    source = write_tar(tmp_path / "r.tgz", REUTERS)
    source.write_bytes(source.read_bytes()[:-cut])
    with pytest.raises(ValueError, match="damaged or cut off"):
        build("reuters21578", source)


@pytest.mark.parametrize("name", ["reuters21578", "20newsgroups", "wos", "rcv1", "ag-multi"])
def test_a_wrong_source_is_explained(build, table, name):
    with pytest.raises(ValueError, match=r"table\.csv.*(It should be|is not the AG corpus)"):
        build(name, table)


def test_newsgroups_as_parts_or_as_a_tree(build, tmp_path):
    post = "From: é\nX-To: a,\n talk.politics.misc\nXref: x\nSubject: Hi\n\n> Newsgroups: sci.med\nBody".encode(
        "latin-1"
    )
    files = {
        "20news-bydate-train/talk.politics.misc/1": post,
        "20news-bydate-train/talk.politics.misc/._1": b"\0",
        "20news-bydate-test/misc.forsale/1": b"Subject: Bike\n\nCheap",
    }
    source, text = write_tar(tmp_path / "n.tar.gz", files), "From: é\nSubject: Hi\n\nBody"
    assert build("20newsgroups", source) == {
        "train": {text: ["misc", "politics", "talk"]},
        "test": {"Subject: Bike\n\nCheap": ["forsale", "misc"]},
    }
    assert build("20newsgroups", source, tree=True)["train"] == {text: ["talk", "talk.politics", "talk.politics.misc"]}
    assert dataset_taxonomy(tmp_path / "out").path("misc.forsale") == "Miscellaneous > For sale"


def test_a_folder_and_its_archive_give_the_same_build(tmp_path):
    files = {f"20news-bydate-train/sci.med/{i}": b"Subject: %d" % i for i in range(30, 0, -1)}
    shutil.unpack_archive(write_tar(tmp_path / "n.tar.gz", files), tmp_path / "unpacked", filter="data")
    for source in ("n.tar.gz", "unpacked"):
        prepare_dataset("20newsgroups", tmp_path / f"from {source}", tmp_path / source)
    assert len({card.read_text() for card in tmp_path.glob("from */README.md")}) == 1  # it lists the files' hashes


def test_wos_keys_labels_on_domain_and_area(build, tmp_path, publisher, monkeypatch):
    rows = [
        ("Medical", "Depression", "m"),
        ("Psychology", "Depression", "p"),
        *(("Medical", "Cancer", c) for c in "cd"),
    ]
    (tmp_path / "download").write_bytes(zipped({"Meta-data/Data.xlsx": workbook(rows), "WOS46985/X.txt": b"m"}))
    move(monkeypatch, "wos", f"{publisher}/download")
    splits = build("wos")
    assert splits["train"] == {"m": ["Medical", "Medical > Depression"], "p": ["Psychology", "Psychology > Depression"]}
    assert sorted([*splits["validation"], *splits["test"]]) == ["c", "d"]
    assert dataset_unseen(tmp_path / "out") == ["Medical > Cancer"]
    (tmp_path / "renamed.xlsx").write_bytes(workbook(rows))
    assert build("wos", tmp_path / "renamed.xlsx") == splits


def test_yelp_joins_reviews_to_businesses(build, yelp, shops, tmp_path, publisher, monkeypatch):
    monkeypatch.setattr("hf_hierzs.data.builders.yelp.PAPER_FILES", f"{publisher}/paper")
    with pytest.raises(ConnectionError, match="give it as --taxonomy"):
        build("yelp", yelp)
    (tmp_path / "paper").mkdir()
    nodes = {"root": ["Food", "Arts", "Books"], "Food": ["Bakeries", "Restaurants"], "Restaurants": ["Pizza"]}
    lines = [json.dumps({"node": k, "children": v}) for k, v in (nodes | {"Arts": ["Museums"]}).items()]
    (tmp_path / "paper/taxonomy.json").write_text("\n".join(lines))
    (tmp_path / "paper/unseen_labels.txt").write_text("Arts\n")
    with pytest.warns(UserWarning, match="not in the taxonomy: 2, such as 'Books, Mags, Music & Video'"):
        splits = build("yelp", yelp)
    pizza, bakery = ["Food", "Restaurants", "Pizza"], ["Food", "Bakeries"]
    assert splits["train"] == {"a1": pizza, "a2": pizza, "d1": bakery, "d2": bakery}
    assert splits["validation"] | splits["test"] == {"b1": ["Arts", "Museums"], "b2": ["Arts", "Museums"]}

    inner = write_tar(tmp_path / "inner", {file.name: file.read_bytes() for file in yelp.iterdir()})
    (tmp_path / "Yelp-JSON.zip").write_bytes(zipped({"Yelp JSON/yelp_dataset.tar": inner.read_bytes()}))
    splits = build("yelp", tmp_path / "Yelp-JSON.zip", taxonomy=shops, unseen=["Arts"], reviews_per_business=1)
    assert splits == {"train": {"a1": pizza, "d1": bakery}, "test": {"b1": ["Arts", "Museums"]}}


def test_yelp_names_a_bad_line(build, yelp, shops):
    with (yelp / "yelp_academic_dataset_review.json").open("a") as reviews:
        reviews.write('{"business_id": "a", "te')
    with pytest.raises(ValueError, match=r"review\.json, line 11"), pytest.warns(match="without --unseen"):
        build("yelp", yelp, taxonomy=shops)


def test_rcv1_applies_the_corrections_of_version_2(build, tmp_path):
    stories = {26150: (["C1511"],), 26151: (["GCRIM", "GCAT"],), 26152: ([],), 26153: (["C15"], [])}
    files = {
        "rcv1/day.zip": zipped({f"{n}newsML.xml": newsitem(n, *codes) for n, codes in stories.items()}),
        "rcv1/codes.zip": zipped({"topic_codes.txt": ";comment\r\nGCAT\tPUBLIC LIFE\r\nGCRIM\tCRIME\r\n"}),
    }
    assert build("rcv1", write_tar(tmp_path / "rcv1.tar.gz", files)) == {
        "train": {"26150\n£1\nTwo": ["CCAT", "C15", "C151", "C1511"]},
        "test": {"26151\n£1\nTwo": ["GCAT", "GCRIM"]},
    }
    assert dataset_taxonomy(tmp_path / "out").path("GCRIM") == "Public life > Crime"


def test_ag_multi_keeps_articles_with_several_categories(build, tmp_path, publisher, monkeypatch):
    filings = [(i, category) for category in ("World", "Top News") for i in range(100)] + [(0, "Rare"), (100, "World")]
    entries = "".join(
        f"<source>S</source><url>u</url><title>{i}</title><image/><category>{category}</category>"
        "<description>A\\B &amp;amp; C</description><rank>5</rank><pubdate>0</pubdate>\n"
        for i, category in filings
    )
    (tmp_path / "download").write_bytes(bz2.compress(f"<all_news>{entries}</all_news>".encode()))
    move(monkeypatch, "ag-multi", f"{publisher}/download")
    splits = build("ag-multi")
    assert [len(rows) for rows in splits.values()] == [80, 10, 10]
    expected = {f"{i}\nA B & C": ["Top News", "World"] for i in range(100)}
    assert splits["train"] | splits["validation"] | splits["test"] == expected


@pytest.mark.parametrize(
    ("name", "archive", "sizes", "num_labels", "per_text"),
    [
        ("reuters21578", "reuters21578.tar.gz", [7002, 778, 3022], 118, 1.24),
        ("20newsgroups", "20news-bydate.tar.gz", [10183, 1131, 7532], 33, 2.75),
    ],
)
def test_whole_distributions_give_the_papers_counts(shared, tmp_path, name, archive, sizes, num_labels, per_text):
    splits = datasets.load_dataset(prepare_dataset(name, tmp_path / "out", shared / "raw" / archive))
    rows = [labels for split in splits.values() for labels in split["labels"][:]]
    assert [len(split) for split in splits.values()] == sizes
    assert len(set().union(*rows)) == len(dataset_taxonomy(tmp_path / "out")) == num_labels
    assert round(sum(map(len, rows)) / len(rows), 2) == per_text


def test_wos_labels_are_the_papers(build, shared, tmp_path):
    paper = Taxonomy.from_file(shared / "raw/rlhr/wos/taxonomy.json")
    rows = [(*paper.path(leaf).split(" > "), leaf) for leaf in paper if paper[leaf].parents]
    (tmp_path / "Data.xlsx").write_bytes(workbook(rows))
    splits = build("wos", tmp_path / "Data.xlsx")
    assert len(dataset_taxonomy(tmp_path / "out")) == 152
    unseen = (shared / "raw/rlhr/wos/unseen_labels.txt").read_text().splitlines()
    assert sorted([*splits["validation"], *splits["test"]]) == sorted(unseen)


def test_yelp_takes_the_papers_files_from_beside_the_data(build, shared, yelp, tmp_path):
    for name in ("taxonomy.json", "unseen_labels.txt"):
        shutil.copyfile(shared / "raw/rlhr/yelp" / name, yelp / name)
    assert build("yelp", yelp)["train"]["a1"] == ["Restaurants", "Pizza"]
    assert (len(dataset_taxonomy(tmp_path / "out")), len(dataset_unseen(tmp_path / "out"))) == (537, 71)


def test_rcv1_tree_is_the_published_one(build, shared, tmp_path):
    lines = map(str.split, (shared / "taxonomies/rcv1.taxonomy").read_text().splitlines())
    parents = {child: () if parent == "Root" else (parent,) for parent, *children in lines for child in children}
    (tmp_path / "1newsML.xml").write_bytes(newsitem(1, parents, regions=[]))
    with pytest.warns(UserWarning, match="named by their codes"):
        build("rcv1", tmp_path / "1newsML.xml")
    assert {label.id: label.parents for label in dataset_taxonomy(tmp_path / "out").labels} == parents

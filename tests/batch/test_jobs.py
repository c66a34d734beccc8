import datetime
import itertools
import json
import random
import tracemalloc
from contextlib import contextmanager
from types import MappingProxyType, SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hf_hierzs.batch import chunks, classify_in_chunks, open_job
from hf_hierzs.files import read_table, write_table
from hf_hierzs.taxonomy import Taxonomy

SUFFIXES = ["csv", "tsv", "jsonl.gz", "json", "parquet", "xlsx"]


class Echo:
    """Stands in for a classifier. It labels each text with itself, so a result in the wrong row shows."""

    taxonomy = Taxonomy.flat(["a"])
    precision = "float32"
    settings = SimpleNamespace(fields=())
    arguments = MappingProxyType({"judge": None, "explain": False})

    def __init__(self, stop_at=None, fingerprint="echo", **extra):
        self.stop_at, self.fingerprint, self.extra, self.num_texts = stop_at, fingerprint, extra, 0

    def __call__(self, texts, judge=None):
        if self.stop_at in texts:
            raise KeyboardInterrupt
        if "poison" in texts:
            raise RuntimeError("cannot encode")
        self.num_texts += sum(text.startswith("row") for text in texts)
        return [self.result(text) for text in texts]

    def result(self, text):
        labels = [text] if text else []
        paths = [{"ids": ["top", label], "names": ["Top", label], "score": 0.5} for label in labels]
        cut = {"truncated": True} if text == "long" else {}
        return {"sequence": text, "labels": labels, "scores": [0.5] * len(labels), "paths": paths} | cut | self.extra


def label_file(classifier, source, output, progress=lambda done, total: None, **options):
    with open_job(source, output, **options) as job:
        return job.run(classifier, progress=progress)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("id,text\n" + "".join(f"{i:03},row {i}\n" for i in range(200)))
    return path


def assert_whole(output):
    rows = [(row["id"], row["predicted_id"]) for row in read_table(output)]
    assert rows == [(f"{i:03}", f"row {i}") for i in range(200)]
    assert sorted(path.name for path in output.parent.iterdir()) == ["in.csv", output.name]


def interrupt(source, output):
    with pytest.raises(KeyboardInterrupt) as stop:
        label_file(Echo(stop_at="row 199"), source, output)
    assert "--resume" in stop.value.__notes__[0]
    return output.with_name(output.name + ".partial")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resume_labels_only_the_rest(source, suffix):
    output = source.with_name(f"out.{suffix}")
    label_file(Echo(needs_review=True), source, output)
    earlier = output.read_bytes()
    interrupt(source, output)
    assert output.read_bytes() == earlier
    source.with_name(f".tmp-0123abcd-{output.name}").write_text("left by a kill during the last step")
    classify = Echo()
    summary = label_file(classify, source, output, resume=True)
    assert 0 < summary.resumed == 200 - classify.num_texts
    assert_whole(output)


@pytest.mark.filterwarnings("ignore:There is no")
def test_resume_after_a_kill_at_any_byte(source):
    output = source.with_name("out.csv")
    partial = interrupt(source, output)
    saved = partial.read_bytes()
    ends = [saved.index(b"\n") + step for step in (0, 1, 2)]
    for end in [0, 5, *ends, len(saved) - 1, *random.Random(0).sample(range(len(saved)), 12)]:
        partial.write_bytes(saved[:end] + b"\0" * (end % 2) * 50)  # a power cut may leave zeros
        label_file(Echo(), source, output, resume=True)
        assert_whole(output)


@contextmanager
def full_disk(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resume_after_a_full_disk_while_labelling_and_while_writing(source, suffix):
    output = source.with_name(f"out.{suffix}")
    with pytest.raises(OSError, match=rf"out\.{suffix}\.partial: File too large") as stop, full_disk(9000):
        label_file(Echo(), source, output)
    starts = []

    def fill_the_disk_at_the_end(done, total):
        starts.append(done)
        if done == total:
            limit.__enter__()

    limit = full_disk(500)
    try:
        with pytest.raises(OSError, match=rf"out\.{suffix}: File too large"):
            label_file(Echo(), source, output, resume=True, progress=fill_the_disk_at_the_end)
    finally:
        limit.__exit__(None, None, None)
    assert not output.exists() and stop.value.__notes__[0].startswith(f"({starts[0]} rows are saved")
    assert label_file(Echo(), source, output, resume=True).resumed == 200
    assert_whole(output)


def test_resume_refuses_what_has_changed_and_keeps_the_saved_rows(source):
    output = source.with_name("out.csv")
    partial = interrupt(source, output)
    saved = partial.read_bytes()
    other_labels = Echo()
    other_labels.taxonomy = Taxonomy.flat(["b"])
    for classify, options, what in [
        (Echo(fingerprint="other"), {}, "model"),
        (other_labels, {}, "taxonomy"),
        (Echo(), {"text_columns": ["id"]}, "way of reading"),
    ]:
        with pytest.raises(ValueError, match=f"Cannot resume: the {what}"):
            label_file(classify, source, output, resume=True, **options)
    source.write_text(source.read_text().replace("row 7", "row x"))
    with pytest.raises(ValueError, match="the input has changed"):
        label_file(None, source, output, resume=True)
    assert partial.read_bytes() == saved
    with pytest.warns(UserWarning, match="set aside"):
        assert label_file(Echo(), source, output).resumed == 0
    assert source.with_name("out.old-1.csv.partial").read_bytes() == saved


def test_resuming_in_another_precision_warns(source):
    output = source.with_name("out.csv")
    interrupt(source, output)
    elsewhere = Echo()
    elsewhere.precision = "bfloat16"
    with pytest.warns(UserWarning, match="computed in float32, and this machine computes in bfloat16"):
        assert label_file(elsewhere, source, output, resume=True).resumed


def test_a_partial_output_that_is_newer_is_refused_and_a_namesake_is_set_aside(source):
    output = source.with_name("out.csv")
    partial = interrupt(source, output)
    partial.write_text(partial.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(ValueError, match="format_version 3"):
        label_file(Echo(), source, output, resume=True)
    partial.write_text("my notes")
    with pytest.warns(UserWarning, match="set aside"):
        label_file(Echo(), source, output)
    assert source.with_name("out.old-1.csv.partial").read_text() == "my notes"


def test_two_runs_cannot_share_an_output(source):
    output = source.with_name("out.csv")
    with open_job(source, output), pytest.raises(OSError, match="Another run"):
        label_file(Echo(), source, output)


def test_an_input_that_changes_during_the_run_is_refused(source):
    def edit(done, total):
        if done == total:
            source.write_text(source.read_text().replace("row 7", "row x"))

    with pytest.raises(ValueError, match="changed while"):
        label_file(Echo(), source, source.with_name("out.csv"), progress=edit)
    assert list(source.parent.iterdir()) == [source]


def test_bad_rows_are_reported_in_place_and_in_the_summary(source):
    source.write_text('id,text\n1,long\n2,"stray\n3,poison\n4,\n5,a,b\n6,fine\n')
    summary = label_file(Echo(needs_review=False), source, source.with_name("out.jsonl"))
    rows = list(read_table(source.with_name("out.jsonl")))
    assert [row["predicted_id"] for row in rows] == ["long", None, None, None, None, "fine"]
    assert [row["needs_review"] for row in rows] == [False, True, True, False, True, False]
    assert summary.problems == [row["predicted_error"] for row in rows if row["predicted_error"]]
    assert [problem[:20] for problem in summary.problems] == [
        "line 3: a quote open",
        "line 4: the model fa",
        "line 6: the row has ",
    ]
    assert (summary.rows, summary.failed, summary.unlabeled, summary.truncated) == (6, 3, 1, 1)
    assert rows[4]["text"] == "a,b"


def test_a_broken_pipeline_ends_the_job():
    class Broken(Echo):
        def __call__(self, texts, judge=None):
            raise RuntimeError("device lost")

    with pytest.raises(RuntimeError, match="device lost"):
        list(classify_in_chunks(Broken(), ["a", "b"]))


@pytest.mark.parametrize(("seconds", "sizes"), [(0.1, [16, 128, 1000, 1000]), (40, [16, 4, 1, 1])])
def test_chunks_grow_unless_rows_are_slow(monkeypatch, seconds, sizes):
    monkeypatch.setattr(chunks, "monotonic", itertools.count(step=seconds).__next__)
    assert list(map(len, itertools.islice(classify_in_chunks(Echo(), itertools.repeat("a")), 4))) == sizes


def test_memory_does_not_grow_with_the_file(source):
    peaks = []
    for num_rows in (2500, 7500):
        source.write_text("id,text\n" + f"1,{'word ' * 100}\n" * num_rows)
        tracemalloc.start()
        label_file(Echo(), source, source.with_name("out.jsonl"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_columns_keep_their_values_and_types(tmp_path):
    table = pa.table({"text": ["a"], "n": pa.array([-5], pa.int8()), "at": pa.array([1], pa.timestamp("ns", "UTC"))})
    pq.write_table(table, tmp_path / "in.parquet")
    label_file(Echo(all_scores={"a": 0.25}), tmp_path / "in.parquet", tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.select(table.column_names).equals(table)
    assert written["all_scores"].to_pylist() == [[("a", 0.25)]]

    (tmp_path / "in.csv").write_text("text,zip,n,price\na,00123,-5,1.50\nb,90210,,2\n")
    label_file(Echo(), tmp_path / "in.csv", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet["B3"].value, sheet["D2"].number_format) == ("90210", "0.00")
    assert list(sheet.values)[1] == ("a", "00123", -5, 1.5, "a", "Top > a", 0.5, '["a"]', "[0.5]", None)


def test_earlier_predictions_are_kept_under_another_name(source):
    source.write_text("text,predicted_id\nnew,old\n")
    with pytest.warns(UserWarning, match="already has the columns predicted_id"):
        label_file(Echo(), source, source.with_name("out.jsonl"))
    row = json.loads(source.with_name("out.jsonl").read_text())
    assert (row["previous_predicted_id"], row["predicted_id"]) == ("old", "new")


def test_an_output_that_is_labelled_again_gives_back_the_first_values(source):
    values = ["+49 30 123", "=1+1", "'=kept", "''-twice", '="007"', "-5", "'plain"]
    write_table(source.with_name("in.jsonl"), ["text", "@note"], [{"text": "a", "@note": value} for value in values])
    label_file(Echo(), source.with_name("in.jsonl"), source.with_name("once.csv"))
    with pytest.warns(UserWarning, match="already has the columns"):
        label_file(Echo(), source.with_name("once.csv"), source.with_name("twice.jsonl"))
    assert [row["@note"] for row in read_table(source.with_name("twice.jsonl"))] == values


def test_a_workbook_keeps_its_formats_links_and_hidden_columns(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Tickets of March"], [], ["text", "open for", "share", "page", "secret"]):
        sheet.append(row)
    for text in ("first", None, "second"):
        sheet.append([text, datetime.timedelta(hours=26.5), 0.155, "see", "x"] if text else [])
    sheet["C6"].number_format = "0.0%"
    sheet["D6"].hyperlink = "https://example.com/?a=1&b=2"
    sheet.column_dimensions["E"].hidden = True
    book.save(tmp_path / "in.xlsx")
    for suffix in ("xlsx", "csv"):
        label_file(Echo(), tmp_path / "in.xlsx", tmp_path / f"out.{suffix}")
    out = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    for column in "ABCDE":
        assert (out[f"{column}3"].value, out[f"{column}3"].number_format) == (
            sheet[f"{column}6"].value,
            sheet[f"{column}6"].number_format,
        )
    assert out["D3"].hyperlink.target == "https://example.com/?a=1&b=2" and out["D2"].hyperlink is None
    assert [out.column_dimensions[column].hidden for column in "DEF"] == [False, True, False]
    assert next(iter(read_table(tmp_path / "out.csv")))["open for"] == "26:30:00"


def test_why_is_one_readable_column_and_ours_give_way_to_the_inputs_own(source):
    source.write_text("text,language\nhola,Spanish\n")
    why = {"words": [("hola", 0.5), ("adios", 0.1)], "field": "text", "example_row": 0, "remembered": True}
    label_file(Echo(why=why, language="es"), source, source.with_name("out.csv"))
    [row] = read_table(source.with_name("out.csv"))
    assert row["why"] == "hola, adios; field: text; like training row 1; remembered"
    assert (row["language"], row["predicted_language"]) == ("Spanish", "es")

import csv
import datetime
import gzip
import io
import json
import re
import warnings
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hf_hierzs.files import read_grid, read_table, read_text, text

ROWS = [
    {"id": "007", "text": "Café; with milk, please", "label": "NA"},
    {"id": "8", "text": 'A 40" screen\nin two lines', "label": "null"},
    {"id": "9", "text": "", "label": "No"},
]
seeded = settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return out.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", as_csv(ROWS, lineterminator="\n")),
        ("a.CSV.GZ", gzip.compress(as_csv(ROWS).encode())),
        ("bom.csv", as_csv(ROWS).encode("utf-8-sig")),
        ("unicode-text.txt", as_csv(ROWS, delimiter="\t").encode("utf-16")),
        ("no-bom.tsv", as_csv(ROWS, delimiter="\t").encode("utf-16-be")),
        ("semicolons.csv", as_csv(ROWS, delimiter=";")),
        ("sep.csv", "sep=|\n" + as_csv(ROWS, delimiter="|")),
        ("title.csv", "Tickets, March\n\n" + as_csv(ROWS, delimiter=";")),
        ("two-cells.csv", "Tickets, March, all\n" + as_csv(ROWS)),
        ("padded.csv", "Tickets,,\nName:,Ann,\n,,\n" + as_csv(ROWS) + ",,\n\n"),
        ("no-suffix", as_csv(ROWS)),
        ("a.jsonl", "".join(json.dumps(row) + "\r\n\r\n" for row in ROWS)),
        ("lines.json", "\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("wrapped.json", json.dumps({"count": 3, "data": ROWS})),
        ("columns.json", json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]})),
        ("pandas.json", json.dumps({key: dict(enumerate(row[key] for row in ROWS)) for key in ROWS[0]})),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_way_of_saving_gives_the_same_rows(save, name, content):
    assert list(read_table(save(content, name))) == ROWS


def test_windows_1252_is_read_with_a_warning_that_shows_a_sample(save):
    with pytest.warns(UserWarning, match=r"Windows-1252.*line 2.*Café"):
        assert list(read_table(save(as_csv(ROWS).encode("cp1252")))) == ROWS


@pytest.mark.parametrize(("words", "encoding"), [("Посылка не пришла", "cp1251"), ("荷物が届きません", "shift_jis")])
def test_another_code_page_must_be_named(save, words, encoding):
    path = save(f"text\n{words}\n{words}\n".encode(encoding))
    with pytest.raises(ValueError, match=r"line 2.*--encoding"):
        read_table(path)
    assert next(iter(read_table(path, encoding=encoding))) == {"text": words}


def test_a_bad_byte_deep_in_utf8_is_reported_by_line(save):
    path = save("id,text\n1,café\n".encode() + b"2,fine\n" * 5000 + b"3,br\xffken\n4,fine\n")
    assert [row.place for row in read_table(path).rows() if row.problem] == ["line 5003"]
    for read in (read_text, read_grid, lambda path: list(read_table(path))):
        with pytest.raises(ValueError, match="line 5003: some bytes are not valid utf-8"):
            read(path)


def test_read_text_evens_out_line_ends(save):
    assert read_text(save(gzip.compress("a\r\nb\rc\n".encode("utf-16")))) == "a\nb\nc\n"


@pytest.mark.parametrize("later", ['TV 40" stand,b', 'TV 40",b', 'TV,b"', '"Lamp, red",b', "no quote,b"])
def test_a_stray_quote_costs_only_its_own_row(save, later):
    rows = list(read_table(save(f'id,text,label\n1,"Deluxe 12 inch,a\n2,plain,a\n3,{later}\n4,last,c\n')).rows())
    assert [row.values["id"] for row in rows] == ["1", "2", "3", "4"]
    assert [(row.place, "quote" in row.problem) for row in rows if row.problem] == [("line 2", True)]


def test_quotes_that_could_be_read_two_ways_get_a_warning(save):
    with pytest.warns(UserWarning, match="line 2: a quoted cell runs to line 4"):
        assert len(list(read_table(save('text\n"Deluxe 12 inch\nplain\nTV 40"\n')))) == 1


def test_unquoted_tsv_keeps_its_quotes(save):
    table = read_table(save('text\tlabel\n"Best" buy\ta\n"Deluxe 12 inch\tb\n', "a.tsv"))
    assert [row["text"] for row in table] == ['"Best" buy', '"Deluxe 12 inch']


@pytest.mark.parametrize("line", ["2,one, two,b", "2,short", "2,one, two,"])
def test_a_wrong_field_count_is_reported_by_line(save, line):
    with pytest.raises(ValueError, match=r"line 3: the row has \d cells and the header has 3"):
        list(read_table(save(f"id,text,label\n1,fine,a\n{line}\n3,fine,c\n")))


def test_one_column_keeps_commas_and_blank_texts(save):
    table = read_table(save('text\nred, green\n\n"a, b"\none, two\n""\n\n'))
    assert [row["text"] for row in table] == ["red, green", "", "a, b", "one, two", ""]


def test_plain_lines_are_not_taken_for_a_table(save):
    lines = ['"Hello, you', "", "Well, no", "[1] Yes, sir"]
    assert [row["text"] for row in read_table(save("\n".join(lines) + "\n\n", "a.txt"))] == lines


def test_a_header_that_reads_as_data_gets_a_warning(save):
    with pytest.warns(UserWarning, match="line 1 was read as the header"):
        read_table(save("My parcel is late\nI was charged twice\n"))


@pytest.mark.parametrize("content", ["Comments\n\nNr;Notiz\n1;a, b\n2;c\n", "All our notes\n\nNotiz\na, b\nc\nd\ne\n"])
def test_an_unfamiliar_header_under_a_title_is_found_with_a_warning(save, content):
    with pytest.warns(UserWarning, match="line 3 was read as the header"):
        assert [row["Notiz"] for row in read_table(save(content))][:2] == ["a, b", "c"]


def test_columns_without_a_name_or_with_the_same_one_are_kept(save):
    with pytest.warns(UserWarning, match="two columns named 'note'"):
        assert read_table(save(",text,note,note,\n0,a,b,c,\n")).columns == ["column_1", "text", "note", "note_4"]


def test_a_cell_may_hold_a_megabyte(save):
    rows = [{"id": "1", "text": 'say "hi",\n' * 110_000}]
    assert list(read_table(save(as_csv(rows)))) == rows


def test_a_line_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 100)
    with pytest.raises(ValueError, match="line 2: the line is longer than 100"):
        read_table(save("text\n" + "a" * 200))


def test_bad_json_lines_keep_their_place(save):
    lines = ['{"text": "a"}', '{"text": ', "[" * 100_000, "7", r'{"text": "half \ud83d", "late": 1}']
    table = read_table(save("\n".join(lines), "a.jsonl"))
    assert table.columns == ["text", "late"]
    assert [bool(row.problem) for row in table.rows()] == [False, True, True, True, False]
    assert list(table.rows())[-1].values["text"] == "half \ufffd"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as .xlsx"),
        ("a.xlsx", b"PK\x03\x04 cut short", "cannot be read as an xlsx"),
        ("a.parquet", b"PAR1 cut short", "damaged or unfinished Parquet"),
        ("a.csv.gz", gzip.compress(b"text\n" + b"abc\n" * 99, mtime=0)[:-12], "damaged or unfinished gzip"),
        ("a.json", b'[\n{"text": "a"},\n{"text"]', "line 3: this is not JSON"),
        ("a.json", b'{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "several lists"),
    ],
)
def test_unreadable_files_are_refused_with_the_cause(save, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(content, name))


@pytest.mark.parametrize(
    ("cell", "value", "warned"),
    [
        ('<c r="B2"><f>A2</f><v/></c>', None, True),
        ('<c r="B2" s="0"><f>A2</f></c>', None, True),
        ('<c r="B2"><f>A2</f><v>7</v></c>', 7, False),
        ('<c r="B2" t="str"><f>""</f><v></v></c>', None, False),
    ],
)
def test_a_formula_that_was_never_computed_is_pointed_out(tmp_path, recwarn, cell, value, warned):
    plain = zipfile.ZipFile(workbook(tmp_path / "a.xlsx", Data=[["id", "text"], [7, "=A2"]]))
    with plain, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as edited:
        for name in plain.namelist():
            edited.writestr(name, re.sub(rb'<c r="B2".*?</c>', cell.encode(), plain.read(name)))
    assert list(read_table(tmp_path / "b.xlsx")) == [{"id": 7, "text": value}]
    assert any("in B2 have no saved value" in str(warning.message) for warning in recwarn) == warned


def test_a_workbook_is_found_behind_a_cover_sheet_and_a_title(tmp_path):
    day = datetime.date(2024, 1, 31)
    data = [["Tickets"], [], ["id", "text", "day"], [123, "a", day], [], [-5, "b"]]
    path = workbook(tmp_path / "a.xlsx", Cover=[["Read me"], ["Exported today"]], Data=data)
    book = openpyxl.load_workbook(path)
    book["Data"]["A4"].number_format = "00000"
    book.save(path)
    with pytest.warns(UserWarning, match="read the sheet 'Data', not 'Cover'"):
        rows = list(read_table(path))
    assert rows == [{"id": "00123", "text": "a", "day": day}, {"id": -5, "text": "b", "day": None}]
    assert read_grid(path, sheet="cover") == read_grid(path, sheet=1) == [(1, ["Read me"]), (2, ["Exported today"])]
    with pytest.raises(ValueError, match=r"no sheet 'x'\. Its sheets are 'Cover', 'Data'"):
        read_table(path, sheet="x")


def test_a_cell_merged_down_a_column_counts_for_each_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["text", "label"], ["a", "x"], ["b"], ["c"]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert [row["label"] for row in read_table(path)] == ["x", "x", None]


@seeded
@given(
    texts=st.lists(st.text('ab é,;|\t"\n\r', max_size=12), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.booleans(),
)
def test_what_the_csv_module_writes_is_read_back(save, texts, delimiter, ending, encoding, title):
    rows = [{"id": str(i), "text": cell, "label": "x"} for i, cell in enumerate(texts)]
    quoting = csv.QUOTE_MINIMAL if ending == "\r\n" else csv.QUOTE_ALL
    content = f"Export{ending}" * title + as_csv(rows, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    with warnings.catch_warnings(action="ignore"):
        assert list(read_table(save(content.encode(encoding)))) == rows


@seeded
@given(texts=st.lists(st.text('ab "', min_size=1, max_size=5), min_size=2, max_size=6))
def test_unescaped_quotes_never_lose_a_row(save, texts):
    content = "id,text\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(texts))
    assert [row.values["id"] for row in read_table(save(content)).rows()] == [str(i) for i in range(len(texts))]


@seeded
@given(
    content=st.binary(max_size=60) | st.text('{}[]":,\n\\tx1 ', max_size=30).map(str.encode),
    name=st.sampled_from(["a.csv", "a.json", "a.jsonl", "a.txt"]),
)
def test_any_bytes_give_rows_or_a_message_that_names_the_file(save, content, name):
    with warnings.catch_warnings(action="ignore"):
        try:
            list(read_table(save(content, name)))
        except ValueError as error:
            assert name in str(error)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("doubled-returns.csv", "text\r\r\nQuestion, please\r\r\nThanks, bye\r\r\n"),
        ("sentences.txt", "Question, please\nThanks, bye\n"),
        ("typed.csv", '"id", "text"\n"1", "Question, please"\n"2", "Thanks, bye"\n'),
        ("texts.json", '{"version": 1, "texts": ["Question, please", "Thanks, bye"]}'),
    ],
)
def test_each_text_is_one_row(save, name, content):
    rows = read_table(save(content, name))
    assert [row.get("text") or row["texts"] for row in rows] == ["Question, please", "Thanks, bye"]


def test_a_lone_records_labels_are_not_its_rows(save):
    record = {"body": "Pay me back", "labels": [{"name": "Refund"}]}
    assert list(read_table(save(json.dumps(record), "a.json"))) == [record]


@pytest.mark.parametrize("content", ["my parcel\nmy bill\n", '"text,label"\n"my bill,Billing"\n'])
def test_a_doubtful_header_of_one_column_is_pointed_out(save, content):
    with pytest.warns(UserWarning, match="line 1 was read as the header"):
        read_table(save(content))


def test_valid_utf8_is_never_taken_for_windows_1252(save):
    for words in ("AÇÃO,NÃO", "€", "\uf0b7 Post", "CafÃ© â€™", "│ └── ★★★ ©®™"):
        assert read_text(save(f"text\n{words}\n")) == f"text\n{words}\n"


@pytest.mark.parametrize("first", ["5 €", "½", "“ok”"])
def test_a_first_line_of_symbols_is_judged_with_the_lines_below(save, first):
    content = f"{first}\nShipping and delivery\nAccount and password\n"
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert read_text(save(content.encode("cp1252"))) == content


def test_an_accent_far_down_a_file_still_shows_its_encoding(save):
    with pytest.warns(UserWarning, match="Windows-1252.*line 200002"):
        assert read_text(save(b"text\n" + b"plain line\n" * 200_000 + b"caf\xe9\n")).endswith("café\n")


def test_the_csv_module_alone_would_misread_these(save):
    titled = "Tickets, March\n\nid;text\n1;Late, again\n2;Lost, or stolen\n"
    with pytest.raises(csv.Error, match="Could not determine delimiter"):
        csv.Sniffer().sniff(titled, ",;")
    assert read_table(save(titled)).columns == ["id", "text"]
    stray = 'id,text\n1,"Deluxe 12 inch\n2,plain\n3,TV 40" stand\n'
    assert len(list(csv.DictReader(io.StringIO(stray)))) == 1
    assert len(list(read_table(save(stray)).rows())) == 3


def test_a_table_in_a_text_file_is_found_under_any_header_or_pointed_out(save):
    assert read_table(save("Nro|Viesti\n1|Hei\n2|Kiitos\n", "a.txt")).columns == ["Nro", "Viesti"]
    with pytest.warns(UserWarning, match="one text a line, though each line has 2 parts between ';'"):
        assert read_table(save("Viesti;Aihe\nHei;Muu\n", "a.txt")).columns == ["text"]


def test_a_text_may_start_as_parquet_does(save):
    assert list(read_table(save("PAR1 is a receptor\n", "a.txt"))) == [{"text": "PAR1 is a receptor"}]


def test_a_row_of_familiar_words_is_not_taken_for_the_header(save):
    assert len(list(read_table(save("Betreff,Category\nReview,Comment\nHallo,Frage\n")))) == 2
    assert [row["text"] for row in read_table(save("text\nQuestion, comment\nBye\n"))] == ["Question, comment", "Bye"]

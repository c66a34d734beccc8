import pytest
from llm_server import completion, failure, good_answers

from hf_hierzs import Taxonomy, describe
from hf_hierzs.cli.main import main
from hf_hierzs.taxonomy import Label
from hf_hierzs.taxonomy.sheet import write_sheet

TAXONOMY = Taxonomy(
    [
        Label("1", "Food"),
        Label("2", "Bread", ("1",), description="Ours"),
        Label("3", "Wine", ("1",), examples=("a red",), exclusions=("vinegar",)),
        Label("4", "Fish", ("1",), description="Ours too", examples=("cod",)),
        Label("5", "Books"),
    ]
)


def test_what_a_person_wrote_is_kept_and_the_rest_is_marked(server, connect):
    described = describe(TAXONOMY, connect())
    assert [(label.description, label.examples, label.model_written) for label in described.labels] == [
        ("About Food", (), ("description",)),
        ("Ours", ("Bread, please", "more Bread"), ("examples",)),
        ("About Wine", ("a red",), ("description",)),
        ("Ours too", ("cod",), ()),
        ("About Books", ("Books, please", "more Books"), ("description", "examples")),
    ]
    (request,) = server.requests
    assert {"id": 4, "label": "Food > Wine", "belongs": ["a red"], "does_not_belong": ["vinegar"]} in request.items
    assert '"Food > Fish"' in request.system
    assert describe(described, connect(cache=False)) == described
    assert len(server.requests) == 1


def test_the_users_texts_show_the_style_but_never_become_examples(server, connect):
    texts = ["More  books", *(f"text {i}" for i in range(10)), None]
    assert describe(TAXONOMY, connect(), texts=texts)["Books"].examples == ("Books, please",)
    assert '"text 7"' in server.requests[0].system
    describe(TAXONOMY, connect(), texts=[f"text {i}" for i in range(500)])
    assert server.requests[1].system.count('"text ') == 20


def test_a_label_of_a_large_taxonomy_is_shown_with_its_siblings(server, connect):
    taxonomy = Taxonomy.load({f"Group {i}": [f"Kind {i} {j}" for j in range(60)] for i in range(4)})
    assert all(label.description for label in describe(taxonomy, connect(context_tokens=2400)).labels)
    item = next(item for request in server.requests for item in request.items if item["label"].endswith("Kind 2 30"))
    assert item["siblings"] == [f"Kind 2 {j}" for j in range(20, 41) if j != 30]
    assert all(len(request.system) + len(str(request.user)) < 4 * 2400 for request in server.requests)


def test_a_label_that_gets_no_valid_answer_stays_as_it_was(server, connect):
    def spoiled(answer):
        return answer | {"examples": ["..."]} if "Books" in answer["description"] else answer

    server.reply = lambda request: completion([spoiled(answer) for answer in good_answers(request)])
    with pytest.warns(UserWarning, match="left 1 of 4 unanswered"):
        described = describe(TAXONOMY, connect())
    assert described["Books"] == TAXONOMY["Books"]
    server.reply = failure(500)
    with pytest.warns(UserWarning, match="500"), pytest.raises(OSError, match="described no label"):
        describe(described, connect())


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_the_sheet_reads_back_as_the_same_taxonomy(suffix, tmp_path):
    taxonomy = Taxonomy(
        [
            Label("007", "Beer, Wine", description='Say "cheers"; twice', model_written=("description",)),
            Label("a;b", "Pubs", ("007",), also_top=True, examples=("one, two; three",), synonyms=("inn, bar",)),
            Label("c", "Sums", ("007", "a;b"), description="=1+1", examples=("-5% off", "[x]"), exclusions=("@home",)),
        ]
    )
    write_sheet(taxonomy, tmp_path / f"labels{suffix}")
    assert Taxonomy.load(tmp_path / f"labels{suffix}").labels == taxonomy.labels


def test_the_command_counts_first_and_writes_what_reads_back(server, connect, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TAXONOMY.save("labels.json")
    (tmp_path / "texts.csv").write_text("id,text\n1,my loaf is stale\n")
    command = f"describe labels.json --llm big --llm-url {server.url} --llm-cache cache --texts texts.csv".split()

    assert main([*command, "--output", "out.xlsx", "--dry-run"]) == 0
    assert "would take about 1 request" in capsys.readouterr().err
    assert not server.requests
    assert not (tmp_path / "out.xlsx").exists()
    for output in ("labels.json", "texts.csv", "out.docx"):
        assert main([*command, "--output", output]) == 2
    for output in ("out.xlsx", "out.json"):
        assert main([*command, "--output", output]) == 0
        assert Taxonomy.load(output) == describe(TAXONOMY, connect(), texts="texts.csv")
    assert len(server.requests) == 1
    assert "big: 1 request, 100 tokens in and 7 out." in capsys.readouterr().err

    corrected = (tmp_path / "out.json").read_text().replace("About Food", "Things to eat")
    (tmp_path / "out.json").write_text(corrected)
    assert main([*command, "--output", "out.json"]) == 0
    assert "set aside" in capsys.readouterr().err
    assert (tmp_path / "out.old-1.json").read_text() == corrected

"""Programs that follow the released manual still run: its own examples, on small files and tiny models."""

import ast
import pickle
import pkgutil
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from llm_server import completion, loopback_llm
from manuals import ROOT, blocks, post, run_shell
from store.test_pushing import hub  # noqa: F401
from transformers import pipeline

import hf_hierzs
from hf_hierzs.cli.main import main

TASK = "zero-shot-hierarchical-classification"
_, *SECTIONS = re.split(r"^## (.+)$", (Path(__file__).parent / "manual.md").read_text(), flags=re.MULTILINE)
PAGES = dict(zip(SECTIONS[::2], SECTIONS[1::2], strict=True))

# What the examples of a page print or, as at Python's prompt, show.
SHOWN = {
    "README": ["['Billing', 'Refund']", '"sequence":"Remove me from your system"'],
    "answers": ["'names': ['Transport', 'Taxi service']", "'names': ['Luggage & Bags', 'Leather cases']"],
    "classifiers": ["Wheat"],
    "classify": ["['Billing', 'Refund']", "14 labels"],
    "command-line": ["Billing > Refund", '"example_f1"', "leaf_accuracy"],
    "data-files": ["Billing > Refund"],
    "datasets": ["example_f1"],
    "fitting": ["Account > Offboarding", "'kept': [", "'added': [", "'dropped': [", "'Close account'"],
    "llm": ["requests"],
    "metrics": ["0.833"],
    "pipeline": ["'sequence': 'I was charged twice", "['Food > Pizza', 'Food']"],
    "report-and-app": [],
    "review": [],
    "scale": [],
    "serving": ['"suggestions":[{"ids":["Billing","Billing > Refund"]'],
    "taxonomies": ["('Billing', 'Billing > Refund', 'Billing > Other', 'Shipping',", "('Billing',)", "True"],
    "training": ["Saved the model in my-model", "/tester/tickets/commit/"],
}
# The import paths in the manual's prose, in examples/*.py and in hub_cards/, besides those of the blocks.
IMPORTED = """hf_hierzs:ZeroShotHierarchicalPipeline hf_hierzs:metrics.compute_metrics
hf_hierzs.metrics.module:HierarchicalClassification hf_hierzs.data.bundle:dataset_taxonomy
hf_hierzs.data.bundle:dataset_unseen hf_hierzs.data.bundle:load_split hf_hierzs.app:Limits hf_hierzs.app:serving"""


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    """Move to a folder with every file that the examples name, and return the rows of which most are made."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples" / "data", "examples/data")
    for name in ("categories.csv", "labels.csv"):
        shutil.copy("examples/data/categories.csv", name)
    taxonomy = hf_hierzs.Taxonomy.load("categories.csv")
    taxonomy.save("labels.json")
    taxonomy.save("support.yaml")
    Path("google.txt").write_text("\n".join(map(taxonomy.path, taxonomy.ids)))
    industries = [("Transport", "Taxi service"), ("Electronics", "Phone cases"), ("Luggage & Bags", "Leather cases")]
    pd.DataFrame(industries, columns=["Level 1", "Level 2"]).to_excel("naics.xlsx", index=False)

    rows = pd.read_csv("examples/data/tickets.csv")
    for name in ("tickets", "pile", "examples", "train", "test", "new"):
        rows.to_csv(f"{name}.csv", index=False)
    others = pd.concat([rows.assign(text=opening + rows["text"]) for opening in ("Urgent: ", "A question: ")])
    for name in ("checked", "dev", "validation"):
        others.to_csv(f"{name}.csv", index=False)
    rows.to_csv("products.csv.gz", index=False)
    rows.to_csv("tickets.tsv", sep="\t", index=False, header=False)
    rows.to_excel("tickets.xlsx", index=False)
    rows.to_excel("jobs.xlsx", index=False)
    Path("glove.6B.100d.txt").write_text("my 0.1 0.2 0.3\nthe 0.3 0.1 0.2\n")

    Path("sources/reuters").mkdir(parents=True)
    story = '<REUTERS LEWISSPLIT="{}"><TOPICS><D>wheat</D></TOPICS><TEXT><TITLE>{}</TITLE></TEXT></REUTERS>\n'
    stories = [story.format(split, text) for split in ("TRAIN", "TEST") for text in rows["text"]]
    Path("sources/reuters/reut2-000.sgm").write_text("".join(stories))
    for split in ("train", "test"):
        message = Path(f"sources/news/20news-bydate-{split}/misc.forsale/1")
        message.parent.mkdir(parents=True)
        message.write_text("Subject: Bike\n\nA cheap bike for sale")
    return rows


def reply(request):
    described = {"description": "A request to a shop", "examples": ["Please help"]}
    answers = [described if "label" in item else {"labels": ["Billing > Refund"]} for item in request.items]
    return completion([{"id": item["id"], **answer} for item, answer in zip(request.items, answers, strict=True)])


def answer_and_save(address):
    from hf_hierzs.review.source import text_id

    post(f"{address}/api/answer", json={"id": text_id("These shoes are two sizes too small"), "labels": ["Product"]})
    post(f"{address}/api/save", json={})


def pick_and_fill_in(code, rows, monkeypatch):
    """Run a block line by line, and fill in the sheet that each `pick` writes."""
    for line in code.splitlines():
        run_shell(line, monkeypatch)
        if line.startswith("hierzs pick"):
            sheet = pd.read_excel(name := line.split()[-1], dtype=object)
            sheet.loc[:4, "label"] = sheet["text"].map(dict(zip(rows["text"], rows["label"], strict=True)))
            sheet.to_excel(name, index=False)


def prepare(page, rows, names):
    """Make what a page takes for granted, and cannot share with the others."""
    if page == "answers":
        labels = {"Electronics": ["Phone cases"], "Luggage & Bags": ["Leather cases"]}
        taxonomy = {"Billing": sorted(set(rows["label"])), **labels}
        names["classify"] = pipeline(TASK, taxonomy=taxonomy)
    if page == "fitting":
        names["classify"] = pipeline(TASK, taxonomy="categories.csv")
        Path("new.csv").write_text(Path("categories.csv").read_text().replace("Offboarding", "Close account"))
    if page == "data-files":
        rows.rename(columns={"text": "body"}).assign(subject="Help").to_csv("tickets.csv", index=False)
    if page in ("command-line", "serving"):
        pipeline(TASK, taxonomy="categories.csv").save_pretrained("my-model")
    if page == "command-line":
        hf_hierzs.prepare_dataset("table", "reuters", "train.csv", taxonomy="categories.csv")
        assert main(["classify", "test.csv", "--model", "my-model", "--output", "labelled.csv"]) == 0


def run_python(code, names):
    for statement in ast.parse(code).body:
        exec(compile(ast.Interactive([statement]), "manual.md", "single"), names)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run(page, tickets, tiny_embedding, tiny_nli, request, monkeypatch, capsys):
    names = {"hf_hierzs": hf_hierzs, "pipeline": pipeline, "task": TASK, "labels": "categories.csv", "frame": tickets}
    names |= {"texts": list(tickets["text"]), "texts_labelled_so_far": list(tickets["text"][:1])}
    prepare(page, tickets, names)
    if page == "training":
        request.getfixturevalue("hub")
    with loopback_llm() as llm:
        llm.reply = reply
        stand_ins = {
            "intfloat/e5-small-v2": tiny_embedding,
            "my-trained-cross-encoder": tiny_nli,
            "cross-encoder/ms-marco-MiniLM-L6-v2": tiny_nli,
            "train --train": "train --max-steps 1 --train",
            "train --taxonomy": f"train --model {tiny_embedding} --taxonomy",
            "http://localhost:11434/v1": llm.url,
            "--llm-url URL": f"--llm-url {llm.url}",
            "you/tickets": "tester/tickets",
            "dataset reuters21578": "dataset reuters21578 --source sources/reuters",
            "dataset 20newsgroups": "dataset 20newsgroups --source sources/news",
            'output="reuters"': 'output="reuters", source="sources/reuters"',
        }
        text = PAGES[page]
        for named, stand_in in stand_ins.items():
            text = text.replace(named, stand_in)
        for language, code in blocks(text):
            if language == "python":
                run_python(code, names)
            elif "hierzs pick" in code:
                pick_and_fill_in(code, tickets, monkeypatch)
            else:
                run_shell(code, monkeypatch, answer_and_save if "hierzs review" in code else None)
    printed = capsys.readouterr().out
    assert [expected for expected in SHOWN[page] if expected not in printed] == [], printed


@pytest.mark.parametrize("name", IMPORTED.split())
def test_a_documented_import_path_leads_to_its_function_or_class(name):
    if name.startswith("hf_hierzs.app"):
        pytest.importorskip("gradio")
    assert callable(pkgutil.resolve_name(name))


def test_a_pickled_pipeline_brings_its_reranker(tiny_embedding, tiny_nli, shops, tmp_path):
    reranker = shutil.copytree(tiny_nli, tmp_path / "reranker")
    classify = hf_hierzs.ZeroShotHierarchicalPipeline(
        tiny_embedding, taxonomy=shops, reranker=reranker, dtype="float32"
    )
    pickled = pickle.dumps(classify)
    shutil.rmtree(reranker)
    assert pickle.loads(pickled)("wine", threshold=0) == classify("wine", threshold=0)

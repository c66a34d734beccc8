import json
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import run_command

from hf_hierzs.files import read_table

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_walk_from_a_pile_of_texts_to_a_service(tmp_path, monkeypatch):
    """Run the README's own lines, on a free port. The tickets' label column plays the person."""
    section = (ROOT / "README.md").read_text().split("## From a pile of texts to a service")[1].split("\n## ")[0]
    review, serve, curl = map(shlex.split, "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).splitlines())
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "data", tmp_path / "data"))
    gold = {row["text"]: row["label"] for row in read_table("tickets.csv")}

    def label_and_save(address):
        with httpx.Client(
            base_url=f"{address}/api", headers={"X-Hierzs-Review": "1"}, trust_env=False, timeout=120
        ) as page:
            ids = {label["name"]: label["id"] for label in page.get("/setup").json()["labels"]}
            reply = page.post("/ask", json={})
            while question := reply.json()["question"]:
                reply = page.post("/answer", json={"id": question["id"], "labels": [ids[gold[question["text"]]]]})
            return page.post("/save").json()

    def call(address):
        _, url, _, body = curl
        assert json.loads(body)["inputs"] not in gold
        return httpx.post(address + urlsplit(url).path, content=body, trust_env=False).json()["paths"][0]["names"]

    assert run_command([*review[1:], "--port", "0"], label_and_save, monkeypatch) == (0, {"folder": "my-model"})
    assert run_command([*serve[1:], "--port", "0"], call, monkeypatch) == (0, ["Account", "Offboarding"])

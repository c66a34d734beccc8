import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hf_hierzs

ROOT = Path(hf_hierzs.__file__).parent
LAYERS = [
    {"files"},
    {"taxonomy"},
    {"links", "decoding", "metrics", "data", "cooccurrence"},
    {"matchers"},
    {"reranking", "tuning", "arguments", "cards"},
    {"scoring", "plan"},
    {"pipeline"},
    {"registration", "fitting", "labeling"},
    {"training"},
    {"report"},
    {"app"},
    {"cli"},
]
RANK = {room: rank for rank, rooms in enumerate(LAYERS) for room in rooms}


def imports(file):
    package = file.relative_to(ROOT.parent).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(package[: len(package) - node.level + 1]) if node.level else []
            module = base + (node.module.split(".") if node.module else [])
            yield from ([*module, alias.name] for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for file in ROOT.rglob("*.py"):
        room = file.relative_to(ROOT).parts[0].removesuffix(".py")
        for parts in imports(file) if not room.startswith("__") else ():
            ours = parts[0] == "hf_hierzs" and parts[1] != room
            if (ours and RANK[parts[1]] >= RANK[room]) or (parts[0] == "torch" and RANK[room] < 2):
                wrong.append(f"{file.relative_to(ROOT)} imports {'.'.join(parts)}")
    assert not wrong


def test_every_export_exists():
    assert all(getattr(hf_hierzs, name).__name__ == name for name in hf_hierzs.__all__)


@pytest.mark.slow
def test_importing_leaves_the_environment_and_the_heavy_libraries_alone():
    code = (
        "import os, sys; from transformers import Pipeline, PreTrainedModel; before = dict(os.environ);"
        "import hf_hierzs; assert dict(os.environ) == before;"
        "assert not {'datasets', 'evaluate', 'gradio', 'openvino', 'rdflib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

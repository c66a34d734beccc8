import ast
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

import hf_hierzs

ROOT = Path(hf_hierzs.__file__).parent
# The rooms, in the order of docs/architecture.md.
LAYERS = [
    {"files"},
    {"taxonomy"},
    {"text"},
    {"data", "metrics"},
    {"checkpoints", "devices"},
    {"encoders"},
    {"store"},
    {"models"},
    {"scoring"},
    {"settings"},
    {"clusters"},
    {"plan", "rerankers", "tables", "repairing"},
    {"classifier"},
    {"llm"},
    {"fitting"},
    {"integrations"},
    {"training"},
    {"analysis"},
    {"distillation"},
    {"batch"},
    {"report"},
    {"server"},
    {"app", "review"},
    {"cli"},
]
RANK = {room: rank for rank, rooms in enumerate(LAYERS) for room in rooms}


def module_name(file):
    return ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(file): file for file in ROOT.rglob("*.py")}


def imports(file):
    """Yield the module of each import, wherever in the file it stands."""
    package = file.relative_to(ROOT.parent).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(package[: len(package) - node.level + 1]) if node.level else []
            module = ".".join(base + ([node.module] if node.module else []))
            for alias in node.names:
                yield f"{module}.{alias.name}" if f"{module}.{alias.name}" in MODULES else module


IMPORTS = [(name, imported) for name, file in MODULES.items() for imported in imports(file)]


def test_imports_point_one_way():
    wrong = []
    for name, imported in IMPORTS:
        if name in ("hf_hierzs", "hf_hierzs.__main__"):
            continue
        room = name.split(".")[1]
        library, *below = imported.split(".")
        if library == "hf_hierzs" and below[0] != room and RANK[below[0]] >= RANK[room]:
            wrong.append((name, imported))
        if library == "torch" and RANK[room] < RANK["checkpoints"]:
            wrong.append((name, imported))
    assert not wrong


def test_no_modules_import_each_other_in_a_circle():
    circles = nx.strongly_connected_components(nx.DiGraph(IMPORTS))
    assert [sorted(circle) for circle in circles if len(circle) > 1] == []


def test_every_export_exists():
    assert all(getattr(hf_hierzs, name).__name__ == name for name in hf_hierzs.__all__)


@pytest.mark.slow
def test_importing_leaves_the_environment_and_the_heavy_libraries_alone():
    code = (
        "import os, sys; from transformers import Pipeline, PreTrainedModel; before = dict(os.environ);"
        "import hf_hierzs; assert dict(os.environ) == before;"
        "assert not {'datasets', 'evaluate', 'gradio', 'rdflib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


LIGHT_THEN_REGISTERED = """
import sys
from hf_hierzs.cli.main import COMMANDS, main
assert main(["taxonomy", sys.argv[1]]) == main(["--help"]) == 0
for command in COMMANDS:
    assert main([command, "--help"]) == 0
    assert main([command, "--mistyped"]) == 2
assert main(["classify", "--text", "wine", "--taxonomy", sys.argv[1], "--depth", "9"]) == 2
assert not {"torch", "transformers"} & sys.modules.keys()
from transformers.pipelines import PIPELINE_REGISTRY
assert "zero-shot-hierarchical-classification" in PIPELINE_REGISTRY.supported_tasks
"""


@pytest.mark.slow
def test_commands_that_need_no_model_import_no_torch_and_the_task_is_registered_all_the_same():
    taxonomy = ROOT.parent / "examples" / "data" / "categories.csv"
    run = subprocess.run([sys.executable, "-c", LIGHT_THEN_REGISTERED, taxonomy], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

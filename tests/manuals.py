"""Running the shell commands of a Markdown page in the tests' own process."""

import io
import os
import re
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import run_command

from hf_hierzs.cli.main import main

ROOT = Path(__file__).parent.parent


def blocks(markdown):
    """Return the language and the code of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


def commands(code):
    return [words for line in code.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


def post(url, **request):
    httpx = pytest.importorskip("httpx")
    return httpx.post(url, **request, trust_env=False, timeout=120).raise_for_status()


def run_shell(code, monkeypatch, visit=None):
    """Run a block in the working directory. Its `curl` calls, or else `visit(address)`, go to the server it starts."""
    lines = commands(code)
    calls = [words for words in lines if words[0] == "curl"]

    def call(address):
        for _, url, flag, body in calls:
            assert flag == "-d"
            headers = {"Content-Type": "application/x-www-form-urlencoded"}  # as curl sends it
            print(post(address + urlsplit(url).path, content=body, headers=headers).text)

    for words in lines:
        match words:
            case ["pip" | "curl", *_]:
                pass
            case ["cd", folder]:
                os.chdir(folder)
            case ["cp", "-r", source, target]:
                shutil.copytree(source, target)
            case ["cp", *sources, target]:
                for source in sources:
                    shutil.copy(source, target)
            case ["hierzs", "serve" | "review", *_]:
                pytest.importorskip("uvicorn")
                assert run_command([*words[1:], "--port", "0"], visit or call, monkeypatch)[0] == 0, words
            case ["cut", field, source, "|", "hierzs", *arguments, ">", target]:
                cells = [line.split(b"\t")[int(field[2:]) - 1] for line in Path(source).read_bytes().splitlines()]
                monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(cells))))
                with open(target, "w") as output, redirect_stdout(output):
                    assert main(arguments) == 0, words
            case ["hierzs", *arguments]:
                assert main(arguments) == 0, words
            case _:
                pytest.fail(f"There is no way to run {shlex.join(words)}")
        if "--output" in words and words[1] != "review":
            assert Path(words[words.index("--output") + 1]).exists()

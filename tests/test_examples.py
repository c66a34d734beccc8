import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("quickstart", ["Billing > Refund", "Product > Damaged item", "Account > Password reset", "no label"]),
        ("products", ["Kitchen Appliances > Electric Kettles", "Camping > Tents", "Dog Supplies > Dog Toys"]),
        ("fitting", ["after:  ['Account', 'Account > Offboarding']", "'Privacy > Offboarding']"]),
        ("label_dataset", ["'predicted': ['Billing', 'Billing > Refund']"]),
        ("metric", ["example_f1"]),
        ("dataset", ["train", "'Billing > Refund'"]),
    ],
)
def test_example(script, expected, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert [text for text in expected if text not in output] == []


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "hf_hierzs", source / "hf_hierzs", ignore=shutil.ignore_patterns("__pycache__"))
    expected = {file.relative_to(source) for file in source.rglob("*") if file.is_file()}
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    target = tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True)
    assert {file for file in expected if not (target / file).exists()} == set()

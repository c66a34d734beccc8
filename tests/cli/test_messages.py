import sys

from hf_hierzs.cli.main import main
from hf_hierzs.cli.progress import show_warning
from hf_hierzs.files.progress import slow_step


def test_a_warning_during_a_short_step_leaves_no_bar_before_the_next_line(capsys):
    for _ in slow_step("Checking", "rows", [1]):
        show_warning("An odd row.")
    print("Done.", file=sys.stderr)
    lines = capsys.readouterr().err.splitlines()
    assert "warning: An odd row." in lines and lines[-1] == "Done."


def test_a_target_that_cannot_be_shown_gets_one_table(tmp_path, monkeypatch, shops, tiny_embedding, capsys):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    rows = "".join(f"wine {i},{('Pizza', 'Sushi', 'Books')[i % 3]}\n" for i in range(60))
    (tmp_path / "gold.csv").write_text("text,label\n" + rows)
    flags = "--validation gold.csv --taxonomy shops.json --target-precision 0.9 --output model"
    assert main(["fit", "--model", tiny_embedding, *flags.split()]) == 0
    out, err = capsys.readouterr()
    assert out.split()[:2] == ["precision", "coverage"]
    assert err.count("cannot be shown") == 1 and "coverage" not in err

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from hf_hierzs import fit
from hf_hierzs.analysis import shares
from hf_hierzs.analysis.prevalence import corrected_shares
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table, write_table


def test_intervals_hold_for_common_and_rare_labels_under_a_biased_model():
    random = np.random.default_rng(0)
    truth = random.choice(4, 20_000, p=[0.6, 0.3, 0.09, 0.01])
    # The model never finds the rare label, and takes a fifth of the second for the first.
    guess = np.where((truth == 3) | ((truth == 1) & (random.random(len(truth)) < 0.2)), 0, truth)
    gold, scores = np.eye(4, dtype=bool)[truth], np.eye(4)[guess]
    samples = random.integers(len(truth), size=(150, 150))
    share, low, high = np.stack([corrected_shares(scores.mean(axis=0), scores[i], gold[i]) for i in samples], axis=1)
    assert ((low <= gold.mean(axis=0)) & (gold.mean(axis=0) <= high)).mean(axis=0).min() >= 0.92
    assert share.mean(axis=0) == pytest.approx(gold.mean(axis=0), abs=0.005)
    assert share.sum(axis=1) == pytest.approx(1)
    assert (high - low)[:, 0].mean() < 0.65 * 2 * 1.96 * (0.6 * 0.4 / 150) ** 0.5


def test_useless_scores_leave_the_samples_own_interval():
    gold = np.arange(100)[:, None] < [30, 0]
    share, low, high = corrected_shares(np.array([0.9, 0.1]), np.full((100, 2), 0.5), gold)
    assert share == pytest.approx([0.3, 0])
    assert low == pytest.approx([beta.ppf(0.025, 30.5, 70.5), 0], abs=0.01)
    assert high == pytest.approx([beta.ppf(0.975, 30.5, 70.5), beta.ppf(0.975, 0.5, 100.5)], abs=0.01)


def test_a_checked_sample_corrects_a_model_that_counts_wrongly(classifier, rows):
    swapped = {"Books": "Museums", "Museums": "Museums"}
    fitted = fit(classifier, [(text, swapped.get(label, label)) for text, label in rows[:20]])
    texts = [text for text, _ in rows[20:]] + ["", None]
    counted = shares(fitted, texts).set_index("id")
    assert counted["count"][["Arts", "Books"]].tolist() == [20, 0]
    assert counted["share"]["Arts"] == 0.5
    assert counted[["low", "high"]].isna().all(axis=None)
    assert set(counted["method"]) == {"plain count"}
    table = shares(fitted, texts, checked=rows[20:44])
    assert list(table.columns) == ["id", "path", "share", "low", "high"]
    assert table["share"].tolist() == pytest.approx([0.5, 0.25, 0.25], abs=0.03)
    assert (table["low"] < table["share"]).all()
    assert "Food > Restaurants" in list(shares(fitted, texts, checked=rows[20:44], depth=2)["path"])


@pytest.mark.filterwarnings("error")
def test_a_target_precision_leaves_no_text_uncounted(classifier, rows, tmp_path, capsys):
    strict = fit(classifier, rows[:12]).with_settings(target_precision=0.99, threshold=1.0)
    assert shares(strict, [text for text, _ in rows[:12]])["count"].tolist() == [6, 3, 3]
    strict.save_pretrained(tmp_path / "model")
    (tmp_path / "texts.txt").write_text("\n".join(text for text, _ in rows[:12]))
    assert main(["shares", str(tmp_path / "texts.txt"), "--model", str(tmp_path / "model"), "--depth", "1"]) == 0
    assert "precision" not in capsys.readouterr().err


def test_what_is_no_random_sample_is_refused(classifier, rows):
    fitted, texts = fit(classifier, rows[:20]), [text for text, _ in rows]
    with pytest.raises(ValueError, match="fitted on 20 of the 20 checked rows"):
        shares(fitted, texts[:20], checked=rows[:20])
    with pytest.raises(ValueError, match="fitted on 10 of the 20 checked rows"):
        shares(fitted, texts[20:], checked=rows[10:30])
    assert len(shares(fitted, texts, checked=rows[::3])) == 3


def test_a_corrected_output_is_a_sample_only_with_all_its_rows(classifier, rows):
    texts, labels = map(list, zip(*rows, strict=True))
    output = classifier.label(pd.DataFrame({"text": texts}), depth="leaf", multi_label=False).assign(
        predicted_id=labels
    )
    with pytest.raises(ValueError, match="--label-column predicted_id"):
        shares(classifier, texts, checked=output)
    table = shares(classifier, texts, checked=output, label_column="predicted_id")
    assert table["share"].tolist() == pytest.approx([0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"checked": [("bread", "Bakeries")]}, "at least 10 checked rows"),
        ({"checked": [("bread", "Bakers")] * 10}, "'Bakers' is not in the taxonomy"),
        ({"depth": 9}, "from 1 to 3"),
        ({"texts": ["", None]}, "Every text is empty"),
    ],
)
def test_bad_input_is_refused_before_any_text_is_scored(classifier, arguments, message, monkeypatch):
    monkeypatch.delattr(type(classifier), "read")
    with pytest.raises(ValueError, match=message):
        shares(classifier, **{"texts": ["bread"], **arguments})


def test_the_command_prints_a_table_and_writes_a_table_or_a_chart(rows, model_flags, tmp_path, capsys):
    texts, checked = tmp_path / "<b>texts.txt", tmp_path / "checked.csv"
    texts.write_text("\n".join(text for text, _ in rows))
    write_table(checked, ["text", "label"], [{"text": text, "label": label} for text, label in rows[:20]])
    assert main(["shares", str(texts), *model_flags]) == 0
    printed = capsys.readouterr()
    assert printed.out.split("\n")[0].split() == ["id", "path", "share", "count", "method"]
    assert "plain counts" in printed.err
    for name in ("shares.csv", "shares.html"):
        assert main(["shares", str(texts), "--checked", str(checked), "-o", str(tmp_path / name), *model_flags]) == 0
    first = next(iter(read_table(tmp_path / "shares.csv")))
    assert (first["id"], float(first["low"]) < 0.5 < float(first["high"])) == ("Food", True)
    page = (tmp_path / "shares.html").read_text()
    assert (page.count("<rect"), page.count("<line")) == (3, 3)
    assert f"{float(first['low']):.1%} to" in page
    assert "<b>" not in page


def test_a_depth_that_the_taxonomy_lacks_is_refused_before_the_model_is_loaded(tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("wine")
    (tmp_path / "labels.txt").write_text("Food\nArts")
    flags = ["--taxonomy", str(tmp_path / "labels.txt"), "--model", str(tmp_path / "missing"), "--depth", "3"]
    assert main(["shares", str(tmp_path / "texts.txt"), *flags]) != 0
    assert "level" in capsys.readouterr().err

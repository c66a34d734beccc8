from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from hf_hierzs import Taxonomy
from hf_hierzs.models import load_matcher
from hf_hierzs.store import saving
from hf_hierzs.store.card import record_results, render_card

SAMPLE = Path(__file__).parents[2] / "hub_cards" / "model" / "README.md"


def sample_card():
    """The card with capitals where a model's own facts go."""
    return render_card(
        repo_id="USER/MODEL",
        base_model="OWNER/BASE-MODEL",
        saved={"matcher": "KIND", "link": "LINK", "labels": "COUNT", "threshold": "THRESHOLD"},
        fixed_labels=False,
        is_trained=True,
        stages=[{"stage": name, "texts": "COUNT", "SETTING": "VALUE"} for name in ("flat", "rlhr")],
        results={"num_texts": "COUNT", "tuned": True, "metrics": {"example_f1": "VALUE", "unseen_micro_f1": "VALUE"}},
    )


def card_of(matcher, folder, **facts):
    saving.save_card(matcher.saved_form(), folder, **facts)
    return ModelCard.load(folder / "README.md")


def test_the_sample_under_hub_cards_is_what_the_template_renders():
    assert SAMPLE.read_text(encoding="utf-8") == sample_card()


def test_the_card_names_a_base_model_on_the_hub_but_no_local_folder(tiny_embedding, tmp_path):
    matcher = load_matcher(tiny_embedding)
    assert tiny_embedding not in card_of(matcher, tmp_path).content
    matcher.update(base_model="owner/encoder")
    card = card_of(matcher, tmp_path, repo_id="user/shops")
    assert card.data.base_model == "owner/encoder"
    assert 'model="user/shops"' in card.text and "taxonomy={" in card.text


def test_the_card_says_what_limits_the_answers(tiny_embedding, shops, tmp_path):
    zero_shot, fixed = (load_matcher(tiny_embedding, architecture=kind, for_training=True) for kind in ("cnn", "han"))
    card = card_of(zero_shot, tmp_path)
    assert card.data.pipeline_tag == "zero-shot-classification"
    assert not any(words in card.text for words in ("knows only", "exclude", "multi_label"))
    fixed.update(multi_label=False, exclude=["Books"])
    card = card_of(fixed, tmp_path)
    assert card.data.pipeline_tag == "text-classification"
    assert all(words in card.text for words in ("knows only", "| exclude | Books |", "| multi_label | False |"))


@pytest.mark.parametrize("change", ["weights", "threshold", "taxonomy"])
def test_figures_survive_saving_but_not_a_change(tiny_embedding, shops, tmp_path, change):
    matcher = load_matcher(tiny_embedding)
    matcher.taxonomy = shops
    record_results(matcher.saved_form(), {"example_f1": 0.75}, num_texts=8, tuned=False)
    matcher.save_pretrained(tmp_path)
    matcher = load_matcher(str(tmp_path))
    assert "| example_f1 | 0.75 |" in card_of(matcher, tmp_path).text
    if change == "weights":
        next(matcher.parameters()).data[0] += 1
    elif change == "threshold":
        matcher.update(threshold=0.9)
    else:
        matcher.taxonomy = Taxonomy.flat(["Other"])
    assert "None were measured" in card_of(matcher, tmp_path).text


def test_label_names_stay_text(tiny_embedding, tmp_path):
    matcher = load_matcher(tiny_embedding)
    matcher.taxonomy = Taxonomy.flat(["<b>R&D</b>", "a | b", "[sale](page)", "{{ 7 * 7 }}", "Café"])
    [row] = [line for line in card_of(matcher, tmp_path).text.splitlines() if line.startswith("| top level")]
    assert row.count("|") == 3 and not set("<>[]*") & set(row)
    assert "Café" in row and "49" not in row

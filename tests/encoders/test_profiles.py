import shutil

import pytest

from hf_hierzs.encoders.profiles import PROFILES, Profile, fingerprint
from hf_hierzs.models import load_matcher

E5 = PROFILES["intfloat/e5-small-v2"]


@pytest.fixture
def known(tiny_embedding, monkeypatch):
    own = fingerprint(load_matcher(tiny_embedding).backbone)
    monkeypatch.setitem(
        PROFILES, "me/tiny", Profile(("en",), E5.prompts, (2.0, -0.5), {"origin": 0.4}, fingerprint=own)
    )


def test_a_copy_of_a_known_encoder_in_a_folder_gets_its_profile(tiny_embedding, known):
    matcher = load_matcher(tiny_embedding)
    assert (matcher.options["text_prompt"], matcher.options["label_prompt"]) == ("query: ", "passage: ")
    assert (matcher.recipe.cosine_factor, matcher.recipe.cosine_offset, matcher.recipe.origin) == (2.0, -0.5, 0.4)
    assert matcher.settings.languages == ("en",)


def test_with_other_prompts_it_is_measured(tiny_embedding, known):
    matcher = load_matcher(tiny_embedding, prompts={"query": "about: "})
    assert (matcher.options["text_prompt"], matcher.options["label_prompt"]) == ("about: ", "")
    assert matcher.recipe.cosine_factor != 2.0 and matcher.recipe.origin != 0.4


def test_once_trained_it_is_no_longer_known(tiny_embedding, known, tmp_path):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model")
    backbone = load_matcher(tiny_embedding).backbone
    backbone.encoder.layer[-1].output.dense.weight.data += 1e-3
    backbone.save_pretrained(folder)
    assert load_matcher(folder).settings.languages is None

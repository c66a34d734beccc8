"""Routing by language, with tiny models in place of the two defaults."""

import pickle
import warnings

import pytest

from hf_hierzs import Classifier, fit
from hf_hierzs.encoders.profiles import MULTILINGUAL_ENCODER
from hf_hierzs.models import load_matcher
from hf_hierzs.scoring import languages

LABELS = ["Food", "Wine", "Arts"]
GERMAN_LABELS = ["Lebensmittel und Getränke", "Bücher und Zeitschriften", "Kunstgegenstände"]
ENGLISH = ["the history of painting", "good bread and cake", "wine"]
SPANISH = ["quiero una botella de vino tinto", "mi paquete se ha perdido", "necesito pan y queso para la cena"]
POLISH = "poproszę butelkę czerwonego wina"
EXACT = {"taxonomy": LABELS, "dtype": "float32", "return_all_scores": True}


@pytest.fixture
def second(tiny_embedding):
    return load_matcher(tiny_embedding, prompts={"query": "about "})


@pytest.fixture
def fetched(monkeypatch, second):
    """The arguments with which the second encoder was loaded, each time that it was."""
    calls = []
    monkeypatch.setattr(languages, "load_matcher", lambda name, **options: calls.append(options) or second)
    return calls


@pytest.fixture
def named(tiny_embedding):
    classifier = Classifier.load(tiny_embedding, loading={"local_files_only": True}, **EXACT)
    return classifier.with_settings(languages=("en",))


@pytest.fixture
def unnamed(named):
    return named.with_settings(routes_languages=True)


def scores(results):
    return [pytest.approx(result["all_scores"], rel=1e-3, abs=0) for result in results]


def test_each_text_goes_to_its_encoder_whatever_the_others_are(unnamed, named, second, fetched):
    assert [result["all_scores"] for result in unnamed(ENGLISH)] == scores(named(ENGLISH))
    assert not fetched
    mixed = unnamed([SPANISH[0], ENGLISH[0], POLISH])
    assert [result.get("language") for result in mixed] == ["es", None, "pl"]
    by_second = Classifier.load(second, **EXACT)([SPANISH[0], POLISH])
    expected = [by_second[0], named(ENGLISH[0]), by_second[1]]
    assert [result["all_scores"] for result in mixed] == scores(expected)
    unnamed(SPANISH)
    assert [(len(call["revision"]), call["local_files_only"]) for call in fetched] == [(40, True)]


def test_labels_in_another_language_need_the_second_encoder_for_english_texts_too(unnamed, second, fetched):
    expected = Classifier.load(second, **EXACT)(ENGLISH, taxonomy=GERMAN_LABELS)
    assert [result["all_scores"] for result in unnamed(ENGLISH, taxonomy=GERMAN_LABELS)] == scores(expected)


def test_an_unfitted_model_goes_on_routing_when_saved_or_pickled(unnamed, fetched, tmp_path):
    expected = scores(unnamed(SPANISH))
    unnamed.save_pretrained(tmp_path)
    for again in (Classifier.load(tmp_path, **EXACT), pickle.loads(pickle.dumps(unnamed))):
        assert [result["all_scores"] for result in again(SPANISH)] == expected


def test_offline_the_job_goes_on_with_one_warning(unnamed, monkeypatch):
    def fail(name, **options):
        raise OSError("no network")

    monkeypatch.setattr(languages, "load_matcher", fail)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = unnamed([SPANISH[0], ENGLISH[0]]) + unnamed([POLISH])
    assert [result.get("reason") == "unreadable" for result in results] == [True, False, True]
    assert [f"hf download {MULTILINGUAL_ENCODER}" in str(warning.message) for warning in caught] == [True]


def test_a_named_english_model_does_not_guess_unless_it_was_fitted_on_the_language(named, fetched):
    with pytest.warns(UserWarning, match="cannot read"):
        assert named(SPANISH[0])["reason"] == "unreadable"
    assert named("sommelier").get("reason") != "unreadable"
    fitted = fit(named, train=list(zip(SPANISH, LABELS, strict=True)))
    with pytest.warns(UserWarning, match="cannot read"):
        results = fitted(["quiero dos botellas de vino blanco", POLISH])
    assert [result.get("reason") == "unreadable" for result in results] == [False, True]
    assert not fetched


@pytest.mark.parametrize(("texts", "is_multilingual"), [(ENGLISH, False), ([*ENGLISH[:2], SPANISH[0]], True)])
def test_fit_chooses_one_encoder_says_which_and_saves_it(unnamed, fetched, tmp_path, capsys, texts, is_multilingual):
    fit(unnamed, train=list(zip(texts, LABELS, strict=True))).save_pretrained(tmp_path)
    assert (MULTILINGUAL_ENCODER in capsys.readouterr().err) == is_multilingual
    fetched.clear()
    saved = Classifier.load(tmp_path)
    assert bool(saved.matcher.options["text_prompt"]) == is_multilingual
    with warnings.catch_warnings(action="ignore"):
        assert (saved("quiero dos botellas de vino blanco").get("reason") != "unreadable") == is_multilingual
    assert not fetched


@pytest.mark.slow
def test_the_real_defaults_answer_in_several_languages():
    shop = {"Billing": ["Refund", "Invoice"], "Shipping": ["Late delivery", "Lost parcel"], "Account": ["Password"]}
    expected = {
        "Mi paquete se ha perdido": "Lost parcel",
        "Ich habe mein Passwort vergessen": "Password",
        "我的包裹丢了": "Lost parcel",
        "I n v o i c e  f o r  M a r c h": "Invoice",
        "Mañana va a llover mucho en las montañas del norte": None,
    }
    results = Classifier.load(taxonomy=shop)(list(expected))
    found = [result["labels"][-1].split(" > ")[-1] if result["labels"] else None for result in results]
    assert found == list(expected.values())

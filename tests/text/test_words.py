import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.text.characters import character_weight, characters_of
from hf_hierzs.text.mentions import mentions_of
from hf_hierzs.text.wording import (
    TypoCorrector,
    exceptions,
    join_spaced_letters,
    lowercase_if_all_caps,
    without_exceptions,
)
from hf_hierzs.text.words import word_spans, words

POLISH = Taxonomy.flat(["Czekolada", "Makarony i produkty makaronowe", "Sery i twarogi"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("मुझे वापसी चाहिए।", ["मुझे", "वापसी", "चाहिए"]),
        ("要退款iPhone15吗？", ["要", "退", "款", "iPhone15", "吗"]),
        ("cafe\u0301, e-mail_2", ["cafe\u0301", "e", "mail", "2"]),
        ("can't e-mail_2", ["can't", "e", "mail", "2"]),
    ],
)
def test_words_and_their_spans_in_any_script(text, expected):
    assert words(text) == [text[start:end] for start, end in word_spans(text)] == expected


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["退款", "发票"], "我想申请退款谢谢"),
        (["คืนเงิน", "ใบเสร็จ"], "ฉันต้องการคืนเงินครับ"),
        (["वापसी", "बिल"], "मुझे वापसी चाहिए"),
        (["Rechnung", "Versand"], "Wo sind meine Rechnungen?"),
        (["Zagubiona paczka", "Zwrot pieniędzy"], "Szukam zagubionej paczki"),
        (["Batteries", "Chargers"], "a dead battery"),
        (["C++", "C"], "c++"),
    ],
)
def test_a_name_is_mentioned_in_any_script_and_inflection(names, text):
    mentioned, other = mentions_of(Taxonomy.flat(names))([text])[0]
    assert mentioned > 0.3 > other


def test_a_text_that_is_a_path_mentions_its_last_label_most():
    taxonomy = Taxonomy.load({"Garden": {"Pond & Pump": ["Pumps", "Liners"]}, "Shoes": ["Pumps"]})
    texts = ["Garden > Pond & Pump > Pumps", "shoes/pumps", "Pond & Pump"]
    found = [taxonomy.ids[label] for label in mentions_of(taxonomy)(texts).argmax(axis=1)]
    assert found == ["Garden > Pond & Pump > Pumps", "Shoes > Pumps", "Garden > Pond & Pump"]


def test_characters_find_a_derived_word():
    found = characters_of(POLISH)(["Baton czekoladowy z orzechami", "Woda gazowana"])
    assert found[0].argmax() == 0 and found[0, 0] > 0.5
    assert not found[1].any()


def test_characters_count_most_where_the_encoder_breaks_words_up():
    assert character_weight("Serek Almette", num_tokens=5) > 5 * character_weight("apaga la luz", num_tokens=3)


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("I n v o i c e  f o r  M a r c h", "Invoice for March"),
        ("My R E F U N D is late", "My REFUND is late"),
        ("L o s t P a r c e l", "Lost Parcel"),
        ("Sizes S M L and XL", "Sizes S M L and XL"),
        ("Rated 1 2 3 4 5 6", "Rated 1 2 3 4 5 6"),
    ],
)
def test_letters_that_ocr_spaced_are_joined(text, joined):
    assert join_spaced_letters(text).split() == joined.split()


@pytest.mark.parametrize(
    ("name", "rest", "excepted"),
    [
        ("Fruit (except Citrus) Farming", "Fruit Farming", ["Citrus"]),
        ("Cover (excluding life, health, and pets)", "Cover", ["life", "health", "pets"]),
        ("Wood products, except furniture; straw", "Wood products; straw", ["furniture"]),
        ("Exception handling (Java)", "Exception handling (Java)", []),
    ],
)
def test_an_exception_is_taken_out_of_a_name(name, rest, excepted):
    assert (without_exceptions(name), exceptions(name)) == (rest, excepted)


def test_only_a_text_all_in_capitals_is_lowered():
    texts = ["DÓNDE ESTÁ?", "NASA", "The NASA BUDGET"]
    assert list(map(lowercase_if_all_caps, texts)) == ["dónde está?", "NASA", "The NASA BUDGET"]


def test_a_typo_in_a_word_of_the_labels_is_corrected_unless_it_is_a_word():
    typos = TypoCorrector(Taxonomy.flat(["Late delivery", "Compliant goods"]), vocabulary={"complaint"})
    assert typos.corrected("Delivrey, delivry, dellivery? A complaint") == "delivery, delivery, delivery? A complaint"

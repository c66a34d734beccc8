import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.text.language import guess, language_of_labels


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Mi paquete se ha perdido", "es"),
        ("WO IST MEINE BESTELLUNG GEBLIEBEN", "de"),
        ("Моя посылка пропала в пути", "ru"),
        ("退款", "zh"),
        ("मुझे वापसी चाहिए", "hi"),
        ("Where is the Kaffeemaschine that I ordered?", "en"),
        ("haddock", "en"),
        ("Tyre fitter", "en"),
        ("58213977 🙂", "en"),
        ("", "en"),
    ],
)
def test_a_text_is_english_unless_it_shows_otherwise(text, language):
    assert guess(text).language == language


def test_words_that_an_english_encoder_knows_are_english():
    assert guess("Kawasaki Ninja").language != "en"
    assert guess("Kawasaki Ninja", english_words={"kawasaki", "ninja"}).language == "en"


@pytest.mark.parametrize(
    ("names", "language"),
    [
        (["Rechnung", "Verspätete Lieferung", "Passwort zurücksetzen"], "de"),
        (["退款", "发票"], "zh"),
        (["Pizza", "Sushi", "Tacos", "Ramen", "Lasagne"], "en"),
        (["python", "java", "rust", "kotlin"], "en"),
        (["01.1", "C151"], "en"),
    ],
)
def test_labels_that_only_look_foreign_are_english(names, language):
    assert language_of_labels(Taxonomy.flat(names)) == language

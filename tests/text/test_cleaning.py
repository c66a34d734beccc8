import random

import pytest

from hf_hierzs.text import cleaning
from hf_hierzs.text.cleaning import cleaned
from hf_hierzs.text.document import Document

ASK = "The lamp arrived broken."


@pytest.mark.parametrize(
    "text",
    [
        f"{ASK}\n\nSent from my iPhone",
        f"{ASK} Sent from my Samsung Galaxy smartphone.",
        f"{ASK}\r\n\r\nGet Outlook for Android",
        f"{ASK}\n\n> Your password has been reset.",
        f"{ASK}\n\nOn Mon, 3 May 2021, Support <help@example.com> wrote:\n> Your invoice\n>> is attached",
        f"{ASK}\n\nOn Mon, 3 May 2021, Support wrote:\nYour invoice is attached.",
        f"On Monday Support wrote:\n> How can we help?\n\n{ASK}",
        f"{ASK}\n-----Original Message-----\nYour invoice is attached.",
        f"{ASK}\n\nFrom: Support\nSent: Monday\nTo: Me\nSubject: Invoice\n\nIt is attached.",
        f"{ASK}\n\nBest regards,\nA. Customer\nHead of Shipping\n+44 20 7946 0000\nme@example.com",
        f"{ASK}\n-- \nfree shipping on all orders",
        f"{ASK}\n\nThis email is confidential and intended for its addressee.\nDelete it otherwise.",
        f'<p style="font-size:12px">{ASK}</p>',
        f"<html><head><style>p {{ size: 1 }}</style></head><body><!-- x --><div>{ASK}<br></div></body></html>",
        f"<div>{ASK}</div><blockquote><p>Your password</p><p>was reset</p></blockquote>",
        f"{ASK}\n--\nA. Customer\nHead of Shipping",
        f'<form><label for="a">{ASK}</label><input id="a"></form>',
        "The <b>lamp</b> arrived [broken](https://example.com/refund).",
    ],
)
def test_only_the_request_is_left(text):
    assert cleaned(text) == ASK


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c > d: return",
        "a <b and c> d",
        "Home & Garden > Pool & Spa",
        "Why does List<String> not compile?",
        "How do I centre a <div> here?",
        "The tag `<b>x</b>` is ignored",
        "It fails:\n```\n> npm install\n<p>hi</p>\n```\nWhy?",
        "It fails:\n>>> print(1)",
        "Thanks,\nI need a refund for my order.",
        "Hi,\nThanks,\nRefund",
        "Book a train\nFrom: Leeds\nTo: York\nDate: Friday",
        "Sent from my account without permission",
        "R&D&copy 3.5.",
        "a=1&region;b=2",
        "Subject: Hello\nFrom: me@example.com\nTo: you@example.com\nDate: Monday\n\nMy lamp is broken.",
        "My parcel went astray.\nOn the form I wrote:\nFlat B, Mill Lane",
        "Welder wanted\n>5 years of experience",
        "Trailrunner\n--\nWaterproof Hiking Boots\nSize 10",
        "What does `a ?? b` do?",
        "This query hangs:\n```\nSELECT 1\n-- \nFROM orders\n```\nWhy?",
        "...",
    ],
)
def test_what_only_looks_like_clutter_stays(text):
    assert cleaned(text) == text


@pytest.mark.parametrize(
    "text",
    [
        f"> {ASK}\n> Please help",
        f"FYI, see below\n\n> {ASK}",
        f"Can you take this one today?\n\n---------- Forwarded message ---------\nFrom: a@example.com\n\n{ASK}",
        f"-----Original Message-----\nFrom: a@example.com\n\n{ASK}",
        f"Your parcel came.\nThanks,\nA. Customer\nP.S. {ASK}",
        f"<blockquote>{ASK}</blockquote>",
        f"The courier left this note:\n\n> {ASK}",
        f"<p>Hello</p><style>{ASK}",
    ],
)
def test_a_request_inside_a_quotation_or_after_a_sign_off_is_kept(text):
    assert ASK in cleaned(text)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Lost my key🙏", "Lost my key 🙏"),
        ("Still waiting⏰", "Still waiting ⏰"),
        ("🔥deal", "🔥 deal"),
        ("I moved...", "I moved"),
        ("I moved…", "I moved"),
        ("Where is it???", "Where is it?"),
        ("Salt &amp; pepper", "Salt & pepper"),
    ],
)
def test_two_ways_of_typing_are_read_alike(text, plain):
    assert cleaned(text) == cleaned(plain) == plain


def test_a_dated_line_in_any_language_does_not_keep_the_quotation_under_it():
    assert "Faktura" not in cleaned(f"{ASK}\n\nW dniu 3.05.2021 Pomoc napisał:\n> Faktura")


def test_an_editors_empty_field_is_blank_but_code_is_not():
    assert cleaned('<p style="font-size:12px">&nbsp;<br></p>') == ""
    assert cleaned("<script>run()</script>") == "<script>run()</script>"


def test_a_text_with_more_than_layout_never_becomes_blank():
    pieces = [
        "\n",
        "> ",
        "-- ",
        "Thanks,",
        "<p>",
        "</p>",
        "<style>",
        "```",
        "`",
        "...",
        "a",
        "Sent from my iPhone",
        " ",
    ]
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        assert cleaned(text).strip() or not text.replace("<p>", "").replace("</p>", "").strip(), text


def test_a_document_keeps_its_fields():
    document = cleaned(Document({"subject": "Help!!!", "body": f"<p>{ASK}</p>", "note": ""}))
    assert document.fields == {"subject": "Help!", "body": ASK, "note": ""}


def test_the_quick_way_for_plain_texts_changes_no_result(monkeypatch):
    pieces = [
        *"<>&;#![]()?.…`- \n\t\xa0é🙏a1",
        "<br>",
        "&amp;",
        "](http://a)",
        "Sent from my iPhone",
        "Get Outlook for X",
    ]
    rng = random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 5))) for _ in range(5000)]
    quickly = list(map(cleaned, texts))
    monkeypatch.setattr(cleaning, "_is_plain", lambda text: False)
    assert quickly == list(map(cleaned, texts))


def test_an_address_or_a_type_in_angle_brackets_survives_inside_html():
    text = "<p>Write to <me@example.com> about List<String>, R&D&copy &amp; more</p>"
    assert cleaned(text) == "Write to <me@example.com> about List<String>, R&D&copy & more"

"""Plain text and HTML: encodings, identity, and what is not mail."""

import gzip

import pytest

from nbcli.errors import InputError
from nbcli.readers.batches import batch_of
from nbcli.readers.text import encoding_of, text_digest

RUSSIAN = "Привет! Завтра встречаемся в полдень у входа.\nНе забудь взять документы и зонтик."
JAPANESE = "明日の会議は午後三時からです。\n資料を忘れないでください。"


def content(document):
    return batch_of([document]).contents()[0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((RUSSIAN, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "cp866")),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "iso2022_jp"),
        ("พรุ่งนี้เราจะไปกินข้าวกลางวันด้วยกันที่ร้านอาหารใกล้บ้าน", "cp874"),
        ("You won £900, don’t wait. Meet me at the café", "cp1252"),
        ("Win £1000 now", "cp1252"),
        ("Łukasz jest teraz w domu i nie ma czasu", "cp1250"),
        ("Price\xa0\xa0list for\xa0\xa0May", "cp1252"),
        ("Zażółć gęślą jaźń, proszę się nie spóźnić", "cp1250"),
        ("a red \x1b[31mword", "ascii"),
    ],
)
def test_every_way_of_saving_gives_the_same_document(text, encoding, line_end):
    batch = batch_of([text.replace("\n", line_end).encode(encoding), text + " \n"])
    assert batch.contents() == [(text, ())] * 2
    assert batch.digests() == [text_digest(text)] * 2


def test_a_sample_may_end_within_a_character():
    assert encoding_of("Привет".encode()[:-1], is_whole=False) == "utf-8"
    assert encoding_of((JAPANESE * 2000).encode("shift_jis")[:-1], is_whole=False) == "cp932"


def test_the_encoding_is_found_after_a_long_stretch_of_ascii():
    text = "plain line\n" * 20_000 + RUSSIAN
    assert content(text.encode("cp1251")).text == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Note: buy milk",
        "Note: buy milk\n\nand eggs",
        "From the desk of Ann\nSubject: lunch\n\nNoon?",
        "Date: 12 May\n\nDear diary",
        "From: Kyiv\nTo: Lviv\n\nOne ticket",
        "Received: 5 boxes\n\nThanks",
        "http://example.com/a\nis down",
        "<script>alert(1)</script> is shown as text",
        "I <3 you",
        "one stray \0 byte",
        "BZh9 is no archive",
    ],
)
def test_plain_text_is_read_whole(text):
    assert content(text) == content(text.encode()) == (text, ())


@pytest.mark.parametrize("data", [b"%!PS-Adobe\nplain enough", bytes(range(256)), b"\0" * 100])
def test_binary_bytes_are_refused(data):
    with pytest.raises(InputError, match="binary"):
        batch_of([data])


def test_a_string_is_never_binary():
    assert content("a:\0\0\0\0\0\ud800").text.startswith("a:")


def test_compressed_bytes_are_read_like_a_file():
    assert content(gzip.compress(b"hello")).text == "hello"
    with pytest.raises(InputError, match="damaged"):
        batch_of([gzip.compress(b"hello")[:-5]])


def test_take_keeps_labels_and_sources():
    taken = batch_of(["a", "b"], ["x", "y"], ["1", "2"]).take([1])
    assert (taken.contents()[0].text, taken.labels, taken.sources) == ("b", ["y"], ["2"])


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("<p>one</p><p>two<br>three</p>", "one two three"),
        ("<table><tr><td>one<td>two</table>", "one two"),
        ("<p>V<b>ia</b><!-- x -->gra &amp; caf&eacute;", "Viagra & café"),
        ("<html><title>one</title><style>p{}</style><script>x()</script>two", "one two"),
        ("<p>one<span style='Display : none'>x<b style='display:none'>y</b></span>", "one"),
        ("<?xml version='1.0'?><!-- c --><!DOCTYPE html><body hidden>one", "one"),
    ],
)
def test_html_gives_its_visible_words(markup, words):
    assert content(markup).text.split() == words.split()


def test_html_gives_tags_and_link_hosts():
    markup = '<P><a href="https://bank.com@Evil.example/x">go</a><img src=//cdn.example/a><a href>'
    fields = [("<tag>", "p a img"), ("<link>", "evil.example cdn.example")]
    assert content(markup).fields == fields
    assert batch_of([markup]).digests() != [text_digest(markup)]


def test_deeply_nested_html_keeps_every_word():
    assert content("<div>word" * 50_000).text.split() == ["word"] * 50_000

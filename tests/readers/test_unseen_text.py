"""HTML: text that is hidden beyond doubt is left out, and all other text stays."""

import random

import pytest

from nbcli.readers.batches import batch_of


def words(markup):
    return batch_of([f"<!doctype html>{markup}"]).contents()[0].text.split()


HIDING = [
    "display:none",
    "DISPLAY: /* a remark */ none !important; display:block",
    "color:red; visibility : hidden",
]


@pytest.mark.parametrize("style", HIDING)
@pytest.mark.parametrize(
    "markup",
    [
        "<p>seen</p><div style='%s'>one <b>two</b><p>three</div>",
        "<style>div{display:block}</style><p>seen</p><div style='%s'>one</div>",
        "<style><!-- p{margin:0} .a, .b {%s} --></style><p>seen</p><div class='c b'>one</div>",
        "<p>seen</p><i class=a>one</i><style>@media print{p{margin:0}} .a{%s}</style>",
    ],
)
def test_hidden_text_is_left_out(markup, style):
    assert words(markup % style) == ["seen"]


@pytest.mark.parametrize(
    "markup",
    [
        "o<b>n</b><!-- x -->e t<unknown>w</td>o",
        "<p>o<img hidden>ne<span style='display:none'>x</p>t<div hidden>x</div>wo",
        "one<i style='visibility:hidden'>x</i>two",
        "<table><tr><td>one<tr><td>two",
        "one</p>two",
        "<font style='display:none'><p>x</font>one two",
        "<div style='font-size:0'><div style='font-size:14px'>one</div><font size=2>two</font>",
        "<p style='color:#fff'>one<p style='opacity:0;animation:appear 1s forwards'>two",
        "<p style='display:none;display:block'>one<p hidden style='display:block'>two",
        "<p style='--display:none'>one<p style='background:url(a;display:none;)'>two",
        "<div style='visibility:hidden'><p style='visibility:visible'>one two",
        "<style>.a{visibility:hidden} p{visibility:visible}</style><div class=a><p>one two",
        "<style>@media (max-width:600px){.a{display:none!important}}</style><p class=a>one two",
        "<style>.a{display:none} @media (width<9cm){.a{display:block}}</style>one<p class=a>two",
        "<style>@media (max-width:9cm){p[id=a]{display:block!important}}</style>"
        "<p id=a style='display:none'>one two",
        "<style>.a{display:none} div > #B:not(.c){display:block}</style><p class=a id=B>one two",
        "<style>.a{display:none}</style><p class=a style='display:block'>one two",
        "<style media=print>.a{display:none}</style><p class=a>one two",
        "<style>.a:hover,.b .a,.A{display:none} /* .a{display:none} */</style><p class=a>one two",
        "<style>.a,:unknown{display:none} .1{display:none}</style><p class='a 1'>one two",
        "<style>} .a{display:none}</style><p class=a>one two",
        "<p style='display:none;all:initial'>one<p style='display:none;d\\69splay:block'>two",
        "<p style='display:none !maybe'>one<p style='display:none(1);x:{;display:none;}'>two",
        "<style>@media print{p{content:'}}'} .a{display:none}}</style><p class=a>one two",
    ],
)
def test_visible_words_stay_whole(markup):
    assert words(markup) == ["one", "two"]


def test_a_long_page_keeps_its_style_sheet():
    rows = "<p class=a>x<p>word" * 4000
    assert words(f"<style>.a{{display:none}}</style>{rows}") == ["word"] * 4000


def test_many_hidden_letters_inside_words_are_left_out():
    assert words("wo<font style='display:none'>x</font>rd " * 500) == ["word"] * 500


def test_the_cells_of_a_long_table_stay_apart():
    assert words("<table>" + "<tr><td>one</td><td>two</td>" * 2000) == ["one", "two"] * 2000


@pytest.mark.parametrize(
    "start",
    [
        "<p>" + "".join(f"<b id={n}>" for n in range(1400)),
        "<p><a title='" + "x" * 2_000_000 + "'>",
        "<p><a style='" + "display:none;" * 4000 + "'>",
        "<p " + " ".join(f"a{n}='1'" for n in range(200_000)) + ">",
        "<p " + "/".join(f"<a{n}" for n in range(50_000)) + ">",
    ],
    ids=["unclosed", "long attribute", "long style", "many attributes", "tags as attributes"],
)
def test_a_page_that_would_take_the_parser_minutes_keeps_its_words(start):
    assert words(start + "<p>wo<i>rd</i>" * 1500) == ["word"] * 1500


@pytest.mark.parametrize("seed", range(3))
def test_no_style_stops_a_page_from_being_read(seed):
    chance = random.Random(seed)
    scraps = [*"{};:,()@/*!.#-> ", "@media", "p", "i", "1e9", "²", "\\", *HIDING]
    for _ in range(200):
        sheet, style = ("".join(chance.choices(scraps, k=12)) for _ in range(2))
        markup = f"<style>{sheet}</style><p class style='{style}'><i class=i>x</i></p>"
        assert words(markup) in ([], ["x"])

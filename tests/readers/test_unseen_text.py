"""HTML: text that nobody can see is left out, and all other text stays."""

import random

import pytest

from nbcli.readers.batches import batch_of


def words(markup):
    return batch_of([f"<!doctype html>{markup}"]).contents()[0].text.split()


HIDING = [
    "display:none",
    "DISPLAY: /* a remark */ none !important; display:block",
    "visibility:collapse",
    "opacity:.01",
    "font-size:1px",
    "font-size:0.5pt",
    "font-size:0.01em",
    "font:bold 0/0 serif",
    "height:0;overflow:hidden",
    "max-height:1px;overflow:hidden",
    "width:0px;overflow:hidden",
    "position:absolute;left:-9999px",
    "text-indent:-100em",
    "color:#fff",
    "color:WHITE",
    "color:#fdfdfe",
    "color:rgb(255, 255, 255)",
    "color:rgba(0,0,0,0)",
    "color:transparent",
    "color:rgba(0, 0, 0, .01)",
    "color:rgb(100%,100%,100%)",
    "color:hsl(0, 0%, 100%)",
    "transform:scale(0)",
    "color:navy;background:navy",
    "color:#123;background-color:#112233",
]


@pytest.mark.parametrize("style", HIDING)
@pytest.mark.parametrize(
    "markup",
    [
        "<p>seen</p><div style='%s'>one <b>two</b><p>three</div>",
        "<style><!-- p{margin:0} .a, .b {%s} --></style><p>seen</p><div class='c b'>one</div>",
        "<p>seen</p><div><i id=a>one</i></div><style>@media screen{div > #a{%s}}</style>",
    ],
)
def test_hidden_text_is_left_out(markup, style):
    assert words(markup % style) == ["seen"]


@pytest.mark.parametrize(
    "markup",
    [
        "one<font color=ffffff>x</font>two",
        "<body bgcolor=black text=white>one <font color='#000'>x</font> two",
        "<div style='color:#fff'>x <a href=/>one</a> <b style='color:red'>two</b></div>",
        "<style>.a{font-size:9px} .b{display:none}</style>one <p class='a b'>x</p> two",
        "<style>#a{display:none} .a{display:block}</style>one <p id=a class=a>x</p> two",
        "<style>:::{display:none} .a{display:none}</style>one <p class=a>x</p> two",
        # Newsletters
        "<div style='font-size:0'><div style='font-size:14px'>one</div><font size=2>two</font>",
        "<style>.a{font:14px serif}</style><div style='font-size:0'><p class=a>one two",
        "<div style='font-size:0'><table><td>one two",
        "<style>@media (max-width:600px){.a{display:none!important}}</style><p class=a>one two",
        "<style>p{display:none} @media (max-width:9cm){p{display:block}}</style>one<p>two",
        "<style>p{display:none} html body div p{display:block}</style>one<div><p>two",
        "<style>@media print{p{display:none}}</style><p>one two",
        "<style media=print>p{opacity:0}</style><p>one two",
        "<style>@media (prefers-color-scheme:dark){p{color:#fff}}</style><p>one two",
        "<style>@media (max-width:600px){p{background:#fff}}</style>"
        "<p style='color:#fff' bgcolor=red>one two",
        "<style>@keyframes a{from{opacity:0}} p:hover{display:none}</style><p>one two",
        "<style>p{display:none}</style><p style='display:block'>one two",
        "<style>.a{background:#06c}</style><div class=a><b style='color:#fff'>one two",
        "<table bgcolor=navy><td><font color=white>one</font><td style='color:#fff'>two",
        "<table background=a.png><td style='color:#fff;background:transparent'>one two",
        "<p style='background:#fff url(a.png);color:#fff'>one two",
        "<img src=a.png><p style='position:absolute;color:#fff'>one two",
        "<link rel=stylesheet href=a.css><p style='color:#fff'>one two",
        "<p style='color:hsl(0,100%,50%)'>one<p style='color:rgba(0,0,0,0.5)'>two",
        "<p style='height:0;line-height:0;color:#ccc'>one two",
    ],
)
def test_visible_text_stays(markup):
    assert words(markup) == ["one", "two"]


def test_a_long_page_keeps_its_style_sheet_and_its_light_text():
    rows = "<p class=a>x<p style='color:#fff'>word" * 4000
    assert words(f"<style>.a{{display:none}}</style><body bgcolor=black>{rows}") == ["word"] * 4000


@pytest.mark.parametrize("seed", range(3))
def test_no_style_stops_a_page_from_being_read(seed):
    chance = random.Random(seed)
    scraps = [*"{};:,()@/*!.#-> ", "@media", "p", "i", "1e9", "²", "\\", *HIDING]
    for _ in range(200):
        sheet, style = ("".join(chance.choices(scraps, k=12)) for _ in range(2))
        markup = f"<style>{sheet}</style><p style='{style}'><i>x</i></p>"
        assert words(markup) in ([], ["x"])

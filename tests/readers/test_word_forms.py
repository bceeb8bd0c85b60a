"""A word is the same word, whichever keyboard it was typed on."""

import sys

import pytest
import regex

from nbcli.readers.markup import render
from nbcli.tokenizer import words
from nbcli.tokenizer.normalise import normalise


@pytest.mark.parametrize(
    "forms",
    [
        ("ışıklı bilgi", "IŞIKLI BİLGİ", "Işıklı Bilgi", "IŞIKLI BİLGİ".lower()),
        ("جميل", "جمـــيل", "جمیل", "ﺟﻤﻴﻞ"),
        ("كتاب يك", "کتاب یک", "ﮐتاب ﯾك"),
    ],
)
def test_forms_of_one_word(forms):
    assert len({tuple(words(form)) for form in forms}) == 1
    assert len(words(forms[0])) == len(forms[0].split())


def test_html_may_turn_a_word_around():
    assert words(render("<p>a <bdo dir=RTL>ee<b>rf</b></bdo> gift").text) == ["a", "free", "gift"]


def test_every_invisible_character_is_dropped():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    invisible = "".join(regex.findall(r"\p{Default_Ignorable_Code_Point}", everything))
    assert normalise(f"a{invisible}b") == "ab"

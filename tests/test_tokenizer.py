import random
import unicodedata

import pytest
import regex

import nbcli
from nbcli.tokenizer import characters, words

ALIKE = [
    ["café", "cafe\u0301", "CAFÉ"],
    ["free", "ｆｒｅｅ", "𝐟𝐫𝐞𝐞", "FREE"],
    ["strasse", "straße", "STRASSE"],
    ["don't", "don’t", "DON’T"],
    ["м'ясо", "м’ясо", "мʼясо"],
    ["pills", "pi\u200blls", "pi\u00adl\u200dls", "p\u2060il\ufeffls", "pi\u202esll"],
    ["urgent", "ᴜʀɢᴇɴᴛ", "\u202etnegru\u202c", "ur\u202eeg\u202cnt", "սrցeոt", "UᎡGᎬNᎢ"],
    ["offer", "ᴏғғᴇʀ", "o̶f̶f̶e̶r̶", "o̲ffe̲r", "of́fer", "ó͓̈ffè̖̂r", "o҉f҉fer"],
    ["мой", "м̶о̶й̶"],
    ["viagra", "vіagrа", "VІAGRА"],
]


@pytest.mark.parametrize("spellings", ALIKE, ids=lambda spellings: spellings[0])
def test_what_reads_the_same_is_one_token(spellings):
    assert [words(spelling) for spelling in spellings] == [spellings[:1]] * len(spellings)


def test_a_model_takes_them_for_the_same_word():
    model = nbcli.train([("spam", " ".join(plain for plain, *_ in ALIKE)), ("ham", "lunch")])
    results = model.classify_many([spelling for spellings in ALIKE for spelling in spellings])
    assert len({(result.probability, result.reason) for result in results}) == 1


@pytest.mark.parametrize(
    "text", ["сорока оса рос", "і ріка ось", "a i я 7", "हिन्दी में किताब", "ọ̀rẹ́ việt за́мок", "հայ"]
)
def test_real_words_stay_whole(text):
    assert words(text) == text.split()


def test_quotes_and_punctuation_are_not_part_of_a_word():
    assert words("'Hello,' she said... (twice)") == ["hello", "she", "said", "twice"]


def test_each_han_character_and_each_emoji_is_a_token():
    assert words("我喜欢猫") == list("我喜欢猫")
    assert words("ok😀😀🎉") == ["ok", "😀", "😀", "🎉"]


@pytest.mark.parametrize(
    ("word", "sentence"),
    [
        ("免费", "今天免费送货"),
        ("コーヒー", "毎朝コーヒーをのみます"),
        ("ありがとう", "どうもありがとうございます"),
        ("อาหาร", "ฉันชอบอาหารไทยที่นี่"),
    ],
)
def test_a_word_is_found_in_a_sentence_without_spaces(word, sentence):
    assert words(word) and set(words(word)) < set(words(sentence))
    assert not any(unicodedata.category(token[0]).startswith("M") for token in words(sentence))


@pytest.mark.parametrize("seed", range(5))
def test_any_characters_can_be_learned_saved_and_explained(seed, tmp_path):
    chance = random.Random(seed)
    awkward = "aZ9 '’\0\n\u0301\u200dßİǰΐﬁ½ﷺᄀ\u1161中カーก่😀\ufe0f\udc80ас!ͅς"

    def character():
        anything = chr(chance.randrange(chance.choice([0x600, 0x3400, 0x20000])))
        return chance.choice(awkward) if chance.random() < 0.6 else anything

    texts = ["".join(character() for _ in range(chance.randrange(40))) for _ in range(200)]
    nbcli.train(zip("ab" * 100, texts, strict=True)).save(tmp_path / "model.json")
    model = nbcli.load(tmp_path / "model.json")
    assert model.info().vocabulary_size > 500
    for explanation in map(model.explain, texts[:20]):
        total = explanation.bias + sum(part.weight for part in explanation.contributions)
        assert total == pytest.approx(explanation.log_odds, abs=1e-6)


def test_the_shortcut_for_common_characters_agrees_with_the_patterns():
    for character in map(chr, range(0x2100)):
        kinds = (kind for kind, pattern in characters._KINDS if regex.match(pattern, character))
        assert characters._plain_kind(character) in (None, next(kinds, characters.SPACE))

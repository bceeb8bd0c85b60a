"""What the file holds, who may read it, and when it may be replaced."""

import json
import os
import random
import shutil
import stat

import numpy as np
import pytest
from conftest import SAMPLES, made_up
from support import HAM, SPAM, counts_of, large_model, made_up_rows, sample_model, saved, with_model

import nbcli
from nbcli.arrays import KEY
from nbcli.counts.table import Table
from nbcli.store.layout import ModelFile, lay_out
from nbcli.store.packing import pack, stored_table

WRITERS = [
    ["learn", "spam"],
    ["forget"],
    ["prune", "--features", 10],
    ["train", SAMPLES / "mail"],
    ["train", "--update", SAMPLES / "mail"],
    ["merge", "nb-model.json", "nb-model.json"],
]


def test_the_documented_fields():
    model = json.loads(sample_model("three"))
    assert {name: model[name] for name in ("format", "version", "classes", "vocabulary_size")} == {
        "format": "nb-model",
        "version": 3,
        "classes": {"ham": {"documents": 1, "words": 3}, "spam": {"documents": 2, "words": 6}},
        "vocabulary_size": 8,
    }


def test_the_same_input_gives_the_same_bytes(nb):
    for seed in "1", "2":
        nb("train", SAMPLES / "tickets.csv", "-m", seed, env={"PYTHONHASHSEED": seed})
        assert (nb.folder / seed).read_bytes() == sample_model("tickets.csv")


def test_a_new_model_is_private_and_nothing_is_left_beside_it(nb):
    nb("train", SAMPLES / "three", umask=0)
    (path,) = nb.folder.iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_replaced_model_keeps_its_owner_and_mode_and_a_link_stays_a_link(nb):
    target = nb.write("store/real.json", sample_model())
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(target, *owner)
    target.chmod(0o640)
    (link := nb.folder / "nb-model.json").symlink_to("store/real.json")
    nb("learn", "spam", stdin=SPAM, umask=0o77)
    status = target.stat()
    assert link.is_symlink() and target.read_bytes() != sample_model()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*owner, 0o640)


@pytest.mark.parametrize("layout", [{"indent": 2}, {"sort_keys": True}, {"separators": ",:"}])
@pytest.mark.parametrize("pairs", [made_up(40, ["b", "A", "é"]), made_up_rows(80)], ids=["t", "r"])
def test_a_reformatted_model_is_the_same_model(nb, pairs, layout):
    model = nbcli.train(pairs)
    loaded = nbcli.load(nb.write("model.json", json.dumps(json.loads(saved(model)), **layout)))
    assert loaded.classify(pairs[0][1]) == model.classify(pairs[0][1])
    assert json.loads(saved(loaded)) == json.loads(saved(model))


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize("options", ["", "-S -c"])
def test_a_model_that_jq_has_rewritten_classifies_and_learns(nb, options):
    model = nbcli.load(nb.write("original.json", large_model()))
    nb.shell(f"jq {options} . original.json > nb-model.json")
    (result,) = nb.json("classify", stdin="spamca oca")
    assert result["log_scores"] == pytest.approx(model.classify("spamca oca").log_scores)
    nb("learn", "ham", stdin=HAM)
    model.learn("ham", HAM)
    assert counts_of(nb.model()) == counts_of(model)


@pytest.mark.parametrize("command", [["classify"], *WRITERS], ids=lambda command: command[0])
def test_a_newer_version_is_refused(nb, command):
    newer = sample_model().replace(b'"version": 3', b'"version": 4')
    path = nb.write("nb-model.json", newer)
    assert "version 4" in nb.refuses(*command, stdin=SPAM)
    assert path.read_bytes() == newer


@pytest.mark.parametrize("command", [["explain"], ["info"], *WRITERS], ids=lambda c: c[0])
def test_a_truncated_model_is_refused(nb, command):
    path = nb.write("nb-model.json", damaged := sample_model()[:-1000])
    assert "nb-model.json: the model is damaged" in nb.refuses(*command, stdin=SPAM)
    assert path.read_bytes() == damaged


def test_damage_deep_in_a_large_model_is_never_saved_as_sound(nb):
    data = bytearray(large_model())
    data[len(data) // 2] ^= 2
    path = nb.write("nb-model.json", bytes(data))
    assert "damaged" in nb.refuses("info", "-q")
    assert "damaged" in nb.refuses("learn", "spam", stdin=SPAM)
    assert path.read_bytes() == data


def test_no_changed_digit_alters_a_result_unnoticed(nb):
    *pairs, (_, new) = made_up_rows(61)
    data, expected = saved(model := nbcli.train(pairs)), model.classify(new)
    digits = [at for at in range(data.index(b'\n"sample"')) if data[at : at + 1].isdigit()]
    refusals = 0
    for at in random.Random(0).sample(digits, 200):
        path = nb.write("model.json", data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        try:
            assert nbcli.load(path).classify(new) == expected
        except nbcli.ModelError:
            refusals += 1
    assert refusals > 100


def with_damaged_bytes(data, chance):
    start = chance.randrange(chance.choice([len(data), data.index(b'\n"words"')]))
    end = start + chance.choice([1, 1, 1, 16, 4096])
    size = len(data[start:end])
    other = [b"", bytes(size), chance.randbytes(size), b"9" * size, data[start:end] * 2]
    return data[:start] + chance.choice(other) + data[end:]


def with_a_damaged_value(data, chance):
    whole = parent = json.loads(data)
    key = chance.choice(list(parent))
    while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.8:
        parent = parent[key]
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if chance.random() < 0.15:
        del parent[key]
    else:
        numbers = [0, 1, -1, 0.5, 10**11, 10**18, 1e308]
        parent[key] = chance.choice([*numbers, None, True, "", "AAAA", [], ["x"], {}, {"x": 1}])
    return json.dumps(whole).encode()


@pytest.mark.parametrize("damage", [with_damaged_bytes, with_a_damaged_value])
@pytest.mark.parametrize("kind", ["text", "rows", "tfidf", "hybrid"])
def test_any_damage_gives_a_result_or_a_clear_error(nb, kind, damage):
    *pairs, (_, new) = made_up_rows(61) if kind == "rows" else made_up(17)
    data = saved(nbcli.train(pairs, kind if kind in ("tfidf", "hybrid") else "auto"))
    refusals = 0
    for seed in range(100):
        path = nb.write("model.json", damaged := damage(data, random.Random(seed)))
        try:
            with nbcli.editing(path) as model:
                model.info()
                assert 0 <= model.explain(new).result.probability <= 1, seed
                model.forget(pairs[0][1])
                model.learn(model.labels[0], new)
        except nbcli.NbError:
            refusals += 1
            assert path.read_bytes() == damaged, seed
    assert refusals > 20


def learned():
    model = nbcli.train(nbcli.read(SAMPLES / "mail", labelled=True))
    model.learn("spam", SPAM)
    return saved(model)


@pytest.mark.parametrize(
    "existing",
    [
        lambda: b"Dear diary",
        lambda: b'{"name": "my-package"}',
        lambda: sample_model("three"),
        learned,
        lambda: saved(nbcli.merge([nbcli.train(made_up(4))] * 2).model),
    ],
    ids=["text", "other JSON", "other documents", "learned", "merged"],
)
def test_only_force_replaces_what_would_be_lost(nb, existing):
    path = nb.write("nb-model.json", before := existing())
    refusal = nb.refuses("train", SAMPLES / "mail")
    assert all(way_out in refusal for way_out in ("--update", "-m", "--force"))
    assert path.read_bytes() == before
    nb("train", SAMPLES / "mail", "--force")
    assert path.read_bytes() == sample_model()


def test_a_model_of_mostly_the_same_documents_or_an_empty_file_is_replaced(nb):
    path, pairs = nb.write("model.json", ""), made_up(30)
    for part in pairs[:20], pairs[8:]:
        nbcli.train(part).save(path)
    assert counts_of(nb.model("model.json")) == counts_of(nbcli.train(pairs[8:]))


def test_saving_does_not_undo_what_another_writer_learned(nb):
    path = with_model(nb)
    first, second = nbcli.load(path), nbcli.load(path)
    first.learn("spam", SPAM)
    first.save(path)
    second.learn("ham", HAM)
    with pytest.raises(nbcli.ModelError):
        second.save(path)
    assert counts_of(nb.model()) == counts_of(first)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_regular_file_can_be_a_model(nb, make):
    make(path := nb.folder / "nb-model.json")
    assert "not an nb model" in nb.refuses("classify")
    assert "not a regular file" in nb.refuses("train", SAMPLES / "three", "--force")
    assert not path.is_file()


def test_a_large_model_learns_from_its_file_as_it_would_in_memory(nb):
    path, in_memory = nb.write("nb-model.json", large_model()), nbcli.train(made_up(3000))
    with nbcli.editing(path) as stored:
        for model in stored, in_memory:
            for label, text in [*made_up(3, seed=1), ("spam", "never seen words")]:
                model.learn(label, text)
        assert stored.classify("never seen") == in_memory.classify("never seen")
    assert counts_of(nb.model()) == counts_of(in_memory)


@pytest.mark.parametrize("classes", [1, 2, 77, 10_000])
@pytest.mark.parametrize("size", [0, 1, 60, 61, 40_000])
def test_a_packed_table_reads_back_in_part_and_whole(size, classes):
    chance = np.random.default_rng(size + classes)
    keys = chance.integers(2**64, size=size, dtype=np.uint64) & KEY
    slots = chance.integers(classes, size=size, dtype=np.uint64)
    cells = np.unique(chance.choice(keys, size) | slots)
    values = (2 ** chance.exponential(4, len(cells)).clip(max=31.9)).astype(np.uint32)
    table = Table(cells, values)
    file = ModelFile("", b"".join(lay_out({}, {}, pack("t", table, classes))))
    wanted = np.unique(keys[:100])
    stored = stored_table(file, "t", classes, np.uint32)
    for found, expected in (stored.rows(wanted), table.rows(wanted)), (stored, table):
        assert np.array_equal(found.cells, expected.cells)
        assert np.array_equal(found.values, expected.values)

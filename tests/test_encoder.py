"""The encoder, on a tiny one that is built here. CI tries the real one too."""

import json
import os
import pickle
import random
import shutil
import socket

import numpy as np
import pytest
from conftest import SAMPLES
from onnx import TensorProto, helper, numpy_helper
from support import labelled_lines, saved

import nbcli
from nbcli.features import encoder as encoding

TOPICS = ("art", "law", "sea")
WIDTH = 16


def words_of(name, size=200):
    letters = random.Random(name)
    return ["".join(letters.choices("abcdefghijklmnop", k=7)) for _ in range(size)]


WORDS = {name: words_of(name) for name in (*TOPICS, "common")}


def build_encoder(folder, seed=0, quantised=False):
    """Each word's vector leans towards its topic, which few documents cannot show by counts."""
    chance = np.random.default_rng(seed)
    vocabulary = ["[UNK]", *(word for words in WORDS.values() for word in words)]
    table = chance.normal(size=(len(vocabulary), WIDTH)).astype(np.float32)
    for number, topic in enumerate(TOPICS):
        table[list(map(vocabulary.index, WORDS[topic])), number] += 3
    table[1] *= 50
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["found"])]
    if quantised:
        nodes.append(helper.make_node("DynamicQuantizeLinear", ["found"], ["q", "step", "zero"]))
        nodes.append(helper.make_node("DequantizeLinear", ["q", "step", "zero"], ["rounded"]))
    given = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])
    output = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    weights = [numpy_helper.from_array(table, "table")]
    graph = helper.make_graph(nodes, "tiny", [given], [output], weights)
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    numbers = {word: number for number, word in enumerate(vocabulary)}
    tokenizer = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": numbers, "unk_token": "[UNK]"},
    }
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(network.SerializeToString())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def text_on(topics, chance):
    own = [word for topic in topics for word in chance.choices(WORDS[topic], k=5)]
    return " ".join(own + chance.choices(WORDS["common"], k=5))


def topical(count, seed=0):
    chance = random.Random(seed)
    return [(topic, text_on([topic], chance)) for topic in TOPICS * (count // len(TOPICS))]


def accuracy(model, pairs):
    results = model.classify_many(text for _, text in pairs)
    return np.mean([r.label == label for r, (label, _) in zip(results, pairs, strict=True)])


def sums_of(model):
    return json.loads(saved(model))["vectors"]


@pytest.fixture
def tiny(tmp_path):
    return build_encoder(tmp_path / "tiny")


@pytest.fixture
def trained(nb, tiny):
    nb.write("few.txt", labelled_lines(topical(30)))
    nb("train", "--lines", "few.txt", "--encoder", "tiny")
    return nb


@pytest.fixture
def encoded(monkeypatch):
    """The texts that go through the encoder."""
    seen, vectors = [], encoding._Network.vectors

    def noting(self, texts, *rest):
        seen.extend(texts)
        return vectors(self, texts, *rest)

    monkeypatch.setattr(encoding._Network, "vectors", noting)
    return seen


@pytest.mark.parametrize("each", [1, 3, 10])
def test_it_removes_most_errors_from_one_example_a_class(tiny, each):
    few, tests = topical(3 * each), topical(600, seed=1)
    plain, helped = (accuracy(nbcli.train(few, encoder=name), tests) for name in (None, tiny))
    assert 1 - helped < (1 - plain) / 2


def test_its_verdicts_are_right_as_often_as_it_says(tiny):
    tests = topical(600, seed=1)
    results = nbcli.train(topical(60), encoder=tiny).classify_many(text for _, text in tests)
    right = [r.label == label for r, (label, _) in zip(results, tests, strict=True) if r.confident]
    assert len(right) > 300 and np.mean(right) > 0.9


def test_a_text_of_new_words_is_judged_and_a_blank_one_is_not(tiny):
    model = nbcli.train([(topic, " ".join(WORDS[topic][:9])) for topic in TOPICS], encoder=tiny)
    assert model.classify(" ".join(WORDS["sea"][-9:]), threshold=0).verdict == "sea"
    assert model.classify(" \n", threshold=0).verdict == "unsure"
    assert model.classify("\udc80 " + WORDS["law"][0], threshold=0).verdict == "law"


@pytest.mark.parametrize("quantised", [False, True])
def test_sums_are_the_same_by_any_road(tmp_path, quantised):
    tiny = build_encoder(tmp_path / "tiny", quantised=quantised)
    pairs = [*topical(90), ("art", " ".join([WORDS["art"][0]] * 10)), ("law", "")]
    whole = sums_of(nbcli.train(pairs, encoder=tiny))

    parts = [nbcli.train(pairs[start::2], encoder=tiny) for start in (0, 1)]
    assert sums_of(nbcli.merge(parts).model) == whole
    grown = nbcli.train(pairs[:3], encoder=tiny)
    grown.learn("sea", [text for _, text in pairs[3:20]])  # mostly wrong, and moved by the update
    grown.learn("war", [text for _, text in topical(9, seed=5)], new_class=True)
    grown.update(pairs)
    grown.forget(text for _, text in topical(9, seed=5))
    assert sums_of(pickle.loads(pickle.dumps(grown))) == whole


def test_the_commands_need_no_flag_and_explain_adds_up(trained):
    text = topical(3, seed=9)[1][1]
    (result,) = trained.json("classify", stdin=text)
    assert result["label"] == "law"
    (explained,) = trained.json("explain", stdin=text)
    weights = {part["kind"]: part["weight"] for part in explained["contributions"]}
    assert weights["encoder"] > 0
    total = explained["bias"] + sum(part["weight"] for part in explained["contributions"])
    assert total == pytest.approx(explained["log_odds"])
    assert "by the encoder" in trained("explain", stdin=text).out
    assert "tiny" in trained("info").out
    trained("learn", "law", stdin=text)
    assert trained.model()["vectors"]["documents"] == [10, 11, 10]
    trained.write("pile.txt", "".join(text + "\n" for _, text in topical(30, seed=3)))
    least, *others = trained.json("classify", "--lines", "--least-sure", "30", "pile.txt")
    assert least["probability"] <= min(other["probability"] for other in others)


def test_a_tables_columns_add_up_with_it(tiny):
    rows = [(label, {"text": text, "size": sum(text.encode()) % 50}) for label, text in topical(60)]
    columns = nbcli.Schema(text=("text",), number=("size",))
    explained = nbcli.train(rows, encoder=tiny, columns=columns).explain(rows[0][1])
    assert len(explained.columns) == 3
    assert explained.bias + sum(explained.columns.values()) == pytest.approx(explained.log_odds)


def test_the_words_that_would_flip_a_verdict_really_do(tiny):
    model, chance, flips = nbcli.train(topical(150), encoder=tiny), random.Random(2), 0
    for text in (text_on(["art", "sea"], chance) for _ in range(20)):
        explained = model.explain(text)
        if explained.flip:
            flips += 1
            rest = " ".join(word for word in text.split() if word not in explained.flip)
            assert model.classify(rest).label != explained.result.label
    assert flips


def test_boilerplate_is_hidden_from_the_encoder_too(tiny):
    model, chance = nbcli.train(topical(300), encoder=tiny), random.Random(3)
    banner = " ".join(words_of("banner", 12)) + ".\n"
    texts = [banner + text_on(["art", "sea"], chance) for _ in range(20)]
    explained = next(found for found in map(model.explain, texts) if found.set_aside)
    alone = model.explain(explained.text.removeprefix(banner))
    total = explained.bias + sum(part.weight for part in explained.contributions)
    assert total == pytest.approx(explained.log_odds)

    def share(found):
        (part,) = (part for part in found.contributions if part.kind == "encoder")
        return part.weight / found.log_odds

    assert share(explained) == pytest.approx(share(alone), rel=0.1)


def test_each_document_is_encoded_once(tiny, encoded):
    pairs, pile = topical(60), [text for _, text in topical(90, seed=1)]
    texts = [text for _, text in pairs]

    def only(expected):
        found = sorted(encoded)
        encoded.clear()
        return found == sorted(expected)

    model = nbcli.train(pairs, encoder=tiny)
    assert only(texts)
    nbcli.train(pairs, encoder=tiny, unlabeled=pile)
    assert only(texts + pile)
    nbcli.cross_validate(pairs, 3, nbcli.Settings(encoder=str(tiny)), jobs=1)
    assert only(texts)
    model.evaluate(pairs, jobs=1)
    assert only(texts)
    model.learn("sea", texts[0])
    assert only(texts[:1])
    model.explain(pile[0])
    assert encoded[0] == pile[0] and len(encoded) <= 2  # The second confirms a flip.


def test_workers_and_threads_change_nothing(trained):
    one, two = (
        trained.json("eval", "--folds", "3", "--lines", "few.txt", "--encoder", "tiny", "-j", jobs)
        for jobs in "12"
    )
    assert one == two


def test_a_pile_helps_one_example_a_class(tiny):
    few, tests = topical(3), topical(600, seed=1)
    pile = [text for _, text in topical(900, seed=2)]
    plain, helped = (nbcli.train(few, encoder=tiny, unlabeled=p) for p in (None, pile))
    assert 1 - accuracy(helped, tests) < (1 - accuracy(plain, tests)) / 2


def test_several_labels_a_document(tiny, encoded):
    def tagged(count, seed):
        chance = random.Random(seed)
        sets = [chance.sample(TOPICS, chance.randint(1, 2)) for _ in range(count)]
        return [(topics, text_on(topics, chance)) for topics in sets]

    def errors(model):
        results = model.classify_many((text for _, text in tests), threshold=0.5)
        return sum(len({*r.labels} ^ {*t}) for r, (t, _) in zip(results, tests, strict=True))

    few, tests = tagged(40, 0), tagged(300, 1)
    model = nbcli.train(few, encoder=tiny)
    assert errors(model) < errors(nbcli.train(few)) / 2
    assert len(encoded) == len(few) + len(tests)
    explained = model.explain(tests[0][1])
    total = explained.bias + sum(part.weight for part in explained.contributions)
    assert total == pytest.approx(explained.log_odds)


@pytest.mark.parametrize("harm", ["missing", "changed"])
def test_a_lost_encoder_is_an_error_and_mail_still_passes(nb, tiny, harm):
    nb("train", SAMPLES / "mail", "--encoder", "tiny")
    shutil.rmtree(tiny) if harm == "missing" else build_encoder(tiny, seed=1)
    assert harm in nb.refuses("classify", stdin="a text")
    assert harm in nb.refuses("learn", "spam", stdin="a text")
    message = (SAMPLES / "inbox/prize.eml").read_bytes()
    passed = nb("filter", stdin=message, status=None)
    assert passed.stdout == message and harm in passed.err


def test_a_hub_encoder_is_read_from_the_cache_and_never_fetched_unasked(nb, tiny):
    revision = "0" * 40
    cached = nb.folder / "hub/models--some--tiny"
    shutil.copytree(tiny, cached / "snapshots" / revision)
    nb.write("hub/models--some--tiny/refs/main", revision)
    nb.env["HF_HUB_CACHE"] = str(nb.folder / "hub")
    nb("train", SAMPLES / "mail", "--encoder", "some/tiny", env={"HF_HUB_OFFLINE": "1"})
    assert nb.model()["encoder"]["revision"] == revision
    with socket.create_server(("127.0.0.1", 0)) as hub:
        nb.env["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        nb("learn", "spam", stdin="a text")
        shutil.rmtree(cached)
        assert "hf download some/tiny" in nb.refuses("classify", stdin="a text")
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    offline = {"env": {"HF_HUB_OFFLINE": "1"}}
    said = nb.refuses("train", SAMPLES / "mail", "-m", "new", "--encoder", "english", **offline)
    assert "cannot fetch" in said


def test_what_cannot_work_is_refused(trained):
    def refusal(*options):
        return trained.refuses("train", "--lines", "few.txt", "-m", "other.json", *options)

    assert "english" in refusal("--encoder", "englsh")
    assert "--method" in refusal("--encoder", "tiny", "--method", "bernoulli")
    people = SAMPLES / "people.csv", "--label", "sex", "-m", "other.json", "--encoder", "tiny"
    assert "needs text" in trained.refuses("train", "-q", *people)
    trained.write("broken/model.onnx", "not a network")
    assert "tokenizer.json" in refusal("--encoder", "broken")
    trained.write("broken/tokenizer.json", "{}")
    assert "not an encoder" in refusal("--encoder", "broken")
    build_encoder(trained.folder / "another", seed=1)
    for options in [], ["--encoder", "another"]:
        trained("train", "--lines", "few.txt", "-m", "other.json", "--force", *options)
        assert "--encoder" in trained.refuses("merge", "nb-model.json", "other.json", "-m", "both")


def test_only_a_model_that_has_one_stores_it(trained):
    assert trained.model()["settings"]["encoder"] == "tiny"
    assert "--encoder english" in trained("train", "--lines", "few.txt", "-m", "plain.json").err
    assert "vectors" not in json.loads((trained.folder / "plain.json").read_bytes())


@pytest.mark.skipif(not os.environ.get("FETCH_ENCODER"), reason="FETCH_ENCODER=1 allows a download")
def test_the_real_encoder_knows_english(nb):
    described = [
        ("billing", "invoices, payments and refunds"),
        ("shipping", "where a parcel is, and late deliveries"),
        ("technical", "the app crashes or shows an error"),
        ("accounts", "passwords, logging in and profile settings"),
    ]
    nb.write("classes.txt", labelled_lines(described))
    nb("train", "--lines", "classes.txt", "--encoder", "english")
    assert nb.model()["encoder"] == encoding.ENCODERS["english"]._asdict()
    offline = {"HF_HUB_OFFLINE": "1"}
    (report,) = nb.json("eval", SAMPLES / "tickets.csv", "--label", "team", env=offline)
    assert report["accuracy"] > 0.8

    model = nbcli.load(nb.folder / "nb-model.json")
    before, texts = sums_of(model), ["You charged me twice", "My card was declined today"]
    model.learn("billing", texts)
    for text in texts:
        model.forget(text)
    assert sums_of(model) == before


def test_the_public_encoder_is_fetched_without_a_token_and_only_once(tiny, tmp_path, monkeypatch):
    import huggingface_hub

    revision, asked = "0" * 40, []
    cached = tmp_path / "hub/models--some--tiny/snapshots" / revision

    def download(source, name, **options):
        asked.append(options["token"])
        shutil.copytree(tiny, cached, dirs_exist_ok=True)
        if not (cached / name).exists():
            raise huggingface_hub.errors.EntryNotFoundError(name)
        return cached / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    own = encoding.Encoder("some/tiny", revision, encoding.find_encoder(tiny).network)
    monkeypatch.setitem(encoding.ENCODERS, "public", own)
    encoding.find_encoder("public")
    assert asked and all(token is False for token in asked)
    asked.clear()
    encoding.find_encoder("public")
    assert asked == []


def test_labelling_keeps_the_encoder_and_counts_as_training_does(nb, tiny):
    nb.write("pool.txt", "".join(f"{text}\n" for _, text in topical(60)))
    asked = "label", "-qf", "json", "--lines", "pool.txt"
    nb(*asked, "--encoder", "tiny", stdin="art\nlaw\n" * 12)
    assert json.loads(nb(*asked, stdin="sea\n").out.splitlines()[0])["guesses"]
    labelled = nb.model()["vectors"]
    nb("train", "labels.csv", "--encoder", "tiny")
    assert nb.model()["vectors"] == labelled

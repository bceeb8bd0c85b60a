"""learn, forget and train --update change the counts exactly."""

import json
import random

import pytest
from conftest import SAMPLES, made_up
from support import (
    HAM,
    SPAM,
    counts_of,
    documents_of,
    made_up_rows,
    sample_model,
    saved,
    with_model,
)

import nbcli

MESSAGE = SAMPLES / "inbox/prize.eml"


@pytest.fixture(params=["text", "three classes", "textbook", "rows"])
def case(request):
    """Labelled documents, and a way to train on some of them."""
    labels = ("ham", "spam", "news") if request.param == "three classes" else ("ham", "spam")
    pairs = made_up_rows(90) if request.param == "rows" else made_up(90, labels)
    method = "bernoulli" if request.param == "textbook" else "auto"
    return pairs, lambda some: nbcli.train(some, method)


def test_learning_then_forgetting_restores_the_counts(case):
    pairs, train = case
    model = train(pairs[:60])
    for label, document in pairs[60:70]:
        model.learn(label, document)
    model.learn("another", pairs[70][1], new_class=True)
    model.forget([document for _, document in pairs[60:]])
    assert counts_of(model) == counts_of(train(pairs[:60]))


@pytest.mark.parametrize("seed", range(2))
def test_learning_in_any_order_equals_training(case, seed):
    pairs, train = case
    model, rest = train(pairs[:60]), random.Random(seed).sample(pairs[60:], 30)
    for label, document in rest[:10]:
        model.learn(label, document)
    model.update(rest)
    assert counts_of(model) == counts_of(train(pairs))


def test_spam_ham_ham_equals_ham(case):
    (*pairs, (_, document)), train = case
    model = train(pairs)
    changes = [model.learn(label, document) for label in ("spam", "ham", "ham")]
    assert [(c.added, c.moved, c.unchanged) for c in changes] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert counts_of(model) == counts_of(train([*pairs, ("ham", document)]))


def test_copies(case):
    (*pairs, (_, document)), train = case
    model = train([*pairs, *[("spam", document)] * 2])

    def holds(*labels):
        return counts_of(model) == counts_of(train(pairs + [(c, document) for c in labels]))

    model.learn("spam", [document] * 5)
    assert holds("spam", "spam")
    model.update([("spam", document)] * 3)
    assert holds("spam", "spam", "spam")
    model.update([("ham", document)])
    # A row stands for one copy, and a message for all of them.
    assert holds("ham", *["spam" if isinstance(document, dict) else "ham"] * 2)
    model.forget(document)
    assert holds()


def test_a_table_moves_no_more_rows_than_it_has(nb):
    nb("train", nb.write("old.csv", "sky,label\n" + "sunny,yes\nrain,no\n" * 40))
    nb("train", "--update", nb.write("new.csv", "sky,label\nsunny,no\n"))
    assert documents_of(nb.model()) == {"no": 41, "yes": 39}
    assert "Nothing changed" in nb("train", "--update", "new.csv").err
    nb("learn", "yes", nb.write("rain.csv", "sky\nrain\nrain\n"))
    assert documents_of(nb.model()) == {"no": 39, "yes": 41}


def test_a_model_grown_from_nothing_is_about_as_good_as_a_trained_one(tmp_path):
    pairs, unseen = made_up(150, own_share=0.15), made_up(500, seed=1, own_share=0.15)
    with nbcli.editing(tmp_path / "model.json", create=nbcli.Settings()) as grown:
        for label, text in pairs:
            grown.learn(label, text)

    def right(model):
        results = model.classify_many([text for _, text in unseen])
        return sum(
            result.label == label for result, (label, _) in zip(results, unseen, strict=True)
        )

    assert right(grown) > right(nbcli.train(pairs)) - 25


def test_a_message_is_known_again_after_a_mail_system_has_touched_it(nb):
    path = with_model(nb)
    assert "1 learned" in nb("learn", "spam", MESSAGE).err
    before = path.stat()
    touched = b"X-NB-Verdict: spam; probability=0.9987\nStatus: RO\n" + MESSAGE.read_bytes()
    touched = touched.replace(b"\n", b"\r\n")
    assert "already known" in nb("learn", "spam", stdin=touched).err
    assert "Nothing changed" in nb("forget", stdin=HAM).err
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert "1 moved" in nb("learn", "Ham", stdin=touched).err
    assert "1 forgotten" in nb("forget", MESSAGE).err
    assert counts_of(nb.model()) == counts_of(json.loads(sample_model()))


def test_standard_input_is_a_mailbox_or_lines_on_request(nb):
    with_model(nb)
    mbox = (b"From a@example.com Mon Mar  3 08:00:00 2025\n" + MESSAGE.read_bytes() + b"\n") * 2
    nb("learn", "spam", stdin=mbox + b"The second has one more line.")
    nb("learn", "ham", "--lines", stdin="one\ntwo\nthree\n")
    assert documents_of(nb.model()) == {"ham": 23, "spam": 22}


def test_learn_may_start_with_one_class_and_end_with_none(nb):
    nb("learn", "spam", stdin=SPAM)
    assert nb("classify", stdin=SPAM).out.startswith("unsure")
    nb("learn", "ham", stdin=HAM)
    assert nb("classify", stdin=SPAM).out.startswith("spam")
    nb("forget", "--lines", stdin=f"{SPAM}\n{HAM}\n")
    assert "nb learn" in nb.refuses("classify", stdin=SPAM)
    assert nb.json("info")[0]["classes"] == {}
    nb("learn", "ham", stdin=HAM)
    assert documents_of(nb.model()) == {"ham": 1}


def test_a_mistyped_label_is_refused(nb):
    path = with_model(nb)
    refusal = nb.refuses("learn", "spma", MESSAGE)
    assert "'spam'" in refusal and "--new-class" in refusal
    assert "unsure" in nb.refuses("learn", "unsure", "--new-class", MESSAGE)
    assert path.read_bytes() == sample_model()
    nb("learn", "spma", "--new-class", MESSAGE)
    assert documents_of(nb.model())["spma"] == 1


def test_update_adds_and_moves_keeps_the_deleted_and_goes_on_past_a_bad_file(nb):
    pairs = made_up(22)
    nb("train", nb.corpus(pairs[:20]))
    nb.corpus(pairs)
    (nb.folder / "corpus/ham/0.txt").rename(nb.folder / "corpus/spam/0.txt")
    (nb.folder / "corpus/spam/1.txt").unlink()
    assert "missing.txt" in nb("train", "--update", "ham=missing.txt", "corpus", status=2).err
    assert counts_of(nb.model()) == counts_of(nbcli.train([("spam", pairs[0][1]), *pairs[1:]]))
    assert "Nothing changed" in nb("train", "--update", "corpus").err
    assert "--method" in nb.refuses("train", "--update", "corpus", "--method", "bernoulli")


def test_a_row_is_known_by_the_columns_that_the_model_uses(nb):
    nb("train", SAMPLES / "people.csv", "--label", "sex")
    before = counts_of(nb.model())
    nb.write("more.csv", "sex,height,weight,foot\nmale,6,180,12\nfemale,5.25,120,7\n")
    assert "1 learned" in nb("train", "--update", "more.csv").err
    nb("forget", nb.write("same.csv", "id;foot;weight;height\n17;7,0;120;5,25\n"))
    assert counts_of(nb.model()) == before


@pytest.mark.parametrize("kind", ["hybrid", "tfidf", "other features"])
def test_a_model_that_cannot_be_updated_exactly_refuses(nb, kind):
    if kind == "other features":
        before = saved(nbcli.Model(nbcli.train(made_up(20)).data._replace(feature_version=0)))
    else:
        before = saved(nbcli.train(made_up(20), kind))
    path = nb.write("nb-model.json", before)
    update, merge = ["train", "--update", f"spam={MESSAGE}"], ["merge", path, path, "-m", "out"]
    for command in ["learn", "spam", MESSAGE], ["forget", MESSAGE], update, merge:
        assert "nb train" in nb.refuses(*command)
    assert path.read_bytes() == before


MAIL = (SAMPLES / "inbox/prize.eml").read_bytes()


def test_any_mail_among_its_first_documents_makes_a_model_of_mail(nb):
    pairs = [*made_up(30), ("spam", MAIL)]
    last, first, text = (
        json.loads(saved(nbcli.train(p))) for p in (pairs, pairs[::-1], pairs[:-1])
    )
    assert "neighbours" in text["views"] and "neighbours" not in last["views"]
    assert counts_of(last) == counts_of(first)
    nb("learn", "spam", stdin=MAIL)
    nb("train", "--update", nb.corpus(made_up(30)))
    assert nb.model()["views"] == last["views"]


def test_a_model_of_text_keeps_its_views_when_it_learns_mail():
    model = nbcli.train(made_up(30))
    before = counts_of(model)
    model.learn("spam", MAIL)
    assert {"neighbours", "headers"} <= json.loads(saved(model))["views"].keys()
    model.forget(MAIL)
    assert counts_of(model) == before

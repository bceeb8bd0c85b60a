"""80% means 80% on tiny, repetitive and shifted data. Each test fails without its part of nb."""

import random

import numpy as np
import pytest
from conftest import ROOT, SAMPLES, made_up
from support import counts_of

import nbcli
from nbcli.methods import blend
from nbcli.methods.blend.calibration import Temperature
from nbcli.training.blend import fitting

TOPICS = ("billing", "delivery", "login", "returns", "privacy")


def without(model, **parts):
    return nbcli.Model(model.data._replace(blend=model.data.blend._replace(**parts)))


def verdicts(model, texts):
    return np.array(model.classify_many(texts).verdicts)


def accuracy(model, pairs):
    return model.evaluate(pairs).accuracy


def log_loss(model, pairs):
    labels, texts = zip(*pairs, strict=True)
    results = model.classify_many(texts)
    own = [model.labels.index(label) for label in labels]
    return -results.log_scores[np.arange(len(own)), own].mean()


def test_the_temperature_tames_long_leads():
    def noisy(seed):
        """However plain a text is, one label in twelve is wrong."""
        pairs = [p for share in (0.05, 0.2, 0.9) for p in made_up(1000, seed=seed, own_share=share)]
        other = {"ham": "spam", "spam": "ham"}
        chance = random.Random(seed + 100)
        return [(other[label] if chance.random() < 0.08 else label, text) for label, text in pairs]

    model, fresh = nbcli.train(noisy(0)), noisy(1)
    untempered = without(model, temperature=Temperature())
    texts = [text for _, text in fresh]
    boasts = [(each.classify_many(texts).probability > 0.97).mean() for each in (model, untempered)]
    assert boasts[0] < boasts[1] / 2
    assert log_loss(model, fresh) < log_loss(untempered, fresh)


def test_hard_views_settle_the_border_between_classes(monkeypatch):
    def mail(count, seed):
        """Newsletters are few, and share most of their words with spam."""
        chance = random.Random(seed)

        def some(prefix, kinds, size):
            return [
                prefix + "".join(chance.choices("bcdfghklmn"[:kinds], k=2)) for _ in range(size)
            ]

        def message(kind):
            own = some("work", 8, 12) if kind == "work" else some("sale", 8, 12)
            telling = {"work": "offer", "news": "club", "spam": "offer"}[kind]
            words = own + some(telling, 5, 2)
            return "spam" if kind == "spam" else "ham", " ".join(chance.sample(words, len(words)))

        return list(map(message, chance.choices(["work", "news", "spam"], [60, 5, 35], k=count)))

    pairs, fresh = mail(1500, 0), mail(1500, 1)
    model = nbcli.train(pairs)
    monkeypatch.setattr(fitting, "_hard_below", lambda _: 0.0)
    assert log_loss(model, fresh) < 0.9 * log_loss(nbcli.train(pairs), fresh)


def test_floors_leave_foreign_text_unsure_and_little_else():
    model = nbcli.train(made_up(600))
    fresh = [text for _, text in made_up(300, seed=1)]
    foreign = [
        " ".join(f"{word} x{word} y{word} z{word} q{word}" for word in text.split())
        for text in fresh
    ]
    floorless = without(model, floors={})
    assert (verdicts(model, fresh) == verdicts(floorless, fresh)).mean() > 0.96
    assert set(verdicts(model, foreign)) == {"unsure"}
    assert (verdicts(floorless, foreign) != "unsure").mean() > 0.3


def test_familiarity_ranks_unusual_lines(nb):
    nb("train", SAMPLES / "tickets.csv")
    lines = "I was charged twice for my invoice\nI was charged by a zebra\nzebra quagga\n"
    usual, odd, foreign = (r["familiarity"] for r in nb.json("classify", "--lines", stdin=lines))
    assert 1 >= usual > odd > foreign == 0
    assert nbcli.load(nb.folder / "nb-model.json").classify(lines.split("\n")[1]).familiarity == odd


def test_a_toy_model_judges_only_by_words_that_it_knows():
    pairs = [*made_up(5, ["ham"]), ("spam", "cheap pills"), ("spam", "cheap watches")]
    model = nbcli.train(pairs)
    stranger = model.classify(pairs[0][1].split()[0] + " " + " ".join("bcdfghjklmnpqrstvwxz"))
    assert (stranger.label, stranger.verdict) == ("spam", "unsure")
    assert stranger.probability > 0.8 and "too few documents" in stranger.reason
    assert model.classify("cheap pills, cheap watches today").verdict == "spam"
    assert model.classify(pairs[0][1]).verdict == "ham"


def test_a_few_uneven_examples_do_not_settle_how_common_a_class_is(monkeypatch):
    def missed():
        draws = (made_up(20, ["ham"] * 9 + ["spam"], seed, 0.1) for seed in range(5))
        spam = [text for _, text in made_up(200, ["spam"], 9, 0.1)]
        return np.mean([verdicts(nbcli.train(pairs), spam) == "ham" for pairs in draws])

    smoothed = missed()
    monkeypatch.setattr(blend, "_PRIOR_DOCUMENTS", 0)
    assert smoothed < missed() / 2


def recurring(count):
    chance = random.Random(0)
    pairs = made_up(count, own_share=0.05) * 3
    return [(label, f"{text} (ref {chance.randrange(99999)})") for label, text in pairs]


@pytest.mark.parametrize("method", ["auto", "hybrid", "multinomial", "tfidf"])
def test_near_copies_do_not_flatter_the_estimate(method):
    model = nbcli.train(recurring(600), method)
    truth = accuracy(model, made_up(2000, seed=1, own_share=0.05))
    assert model.info().estimate.accuracy == pytest.approx(truth, abs=0.07)


def test_near_copies_flatter_neither_eval_nor_the_probabilities():
    pairs, fresh = recurring(600), made_up(2000, seed=1, own_share=0.05)
    model, updated = nbcli.train(pairs), nbcli.train(made_up(2, seed=2))
    updated.update(pairs)
    for found in model.evaluate(pairs), nbcli.cross_validate(pairs, 5):
        assert found.accuracy == pytest.approx(accuracy(model, fresh), abs=0.05)
    assert model.evaluate(fresh).calibration_error < 0.05
    assert updated.evaluate(fresh).calibration_error < 0.05


def test_near_copies_are_forgotten_exactly():
    chance = random.Random(0)
    pairs = [(c, f"{t} {chance.randrange(999)}") for c, t in made_up(500, own_share=0.25) * 3]
    model = nbcli.train(pairs)
    assert model.data.counts.hard.size and model.data.counts.ledger.size == len(pairs)
    model.forget(text for _, text in pairs)
    assert not len(model.data.counts.features.table)


def log_lines(messages, count, day="Sun Dec"):
    chance = random.Random(count)
    return [
        f"{day} {chance.randrange(28)} 04:{chance.randrange(60)} web{chance.randrange(4)} app: "
        + chance.choice(messages).format(chance.randrange(9999))
        for _ in range(count)
    ]


def test_a_new_kind_of_log_line_is_unsure():
    routine = ["request {} was served from the cache", "opened /srv/data/{} for reading"]
    pairs = [("routine", line) for line in log_lines(routine, 300)]
    model = nbcli.train(pairs + [("alert", line) for line in log_lines(["disk {} failed"], 30)])
    new = log_lines(["request {} was served from the cache. Checksum mismatch"], 20)
    assert set(verdicts(without(model, floors={}), new)) == {"routine"}
    assert set(verdicts(model, new)) == {"unsure"}
    assert (verdicts(model, log_lines(routine, 200)) == "routine").mean() > 0.9


def test_a_released_model_of_logs_still_doubts_new_kinds_of_line():
    model = nbcli.load(ROOT / "tests/models/version-2-log.json")
    known = log_lines(["request {} was served from the cache"], 50)
    assert (verdicts(model, known) == "routine").mean() > 0.9
    assert set(verdicts(model, [line + ". Checksum mismatch" for line in known])) == {"unsure"}


@pytest.mark.parametrize("size", [8, 12, 20, 40])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_few_labels_on_a_hopeless_task_give_hardly_a_verdict(size, one_by_one):
    texts, sure = [text for _, text in made_up(100, seed=99, own_share=0)], []
    for seed in range(8):
        pairs = made_up(size, seed=seed, own_share=0)
        model = nbcli.train(pairs[:2] if one_by_one else pairs)
        for pair in pairs[2:] * one_by_one:
            model.learn(*pair)
        sure.append(model.classify_many(texts).confident.mean())
    assert np.mean(sure) < 0.01


def long_texts(count, label, seed):
    texts = [text for _, text in made_up(20 * count, [label], seed, 0.1)]
    return [" ".join(texts[at::count]) for at in range(count)]


def test_good_text_in_front_of_spam_does_not_make_it_ham():
    model = nbcli.train((c, text) for c in ("ham", "spam") for text in long_texts(100, c, len(c)))
    good, bad = long_texts(50, "ham", 1), long_texts(50, "spam", 2)
    padded = [
        " ".join(pad.split()[:150]) + "\n" + text for pad, text in zip(good, bad, strict=True)
    ]
    assert (verdicts(without(model, opening_share=0), padded) == "ham").mean() > 0.3
    assert (verdicts(model, padded) == "ham").mean() < 0.05
    assert (verdicts(model, good) == "ham").mean() > 0.9


BANNER = "This message came from outside the company. Take care with its links and files.\n" * 2


def test_boilerplate_is_set_aside():
    model = nbcli.train([*made_up(1000, TOPICS, own_share=0.15), ("privacy", "outside links")])
    plain = made_up(400, TOPICS, 1, 0.15)
    framed = [(label, f"{BANNER}{text}\n\nRegards,\nSam") for label, text in plain]
    assert accuracy(model, framed) > accuracy(model, plain) - 0.02
    assert accuracy(model, framed) > accuracy(without(model, usual_words=0), framed) + 0.02

    found = next(e for e in (model.explain(text) for _, text in framed) if e.set_aside)
    assert BANNER in found.text and "Take care with its links and files." in found.set_aside
    assert found.bias + sum(c.weight for c in found.contributions) == pytest.approx(found.log_odds)


def test_a_message_without_text_is_judged_by_its_headers():
    def message(label, text):
        return f"From: {label}@{label}.example\nTo: me@example.org\nSubject: \n\n{text}".encode()

    model = nbcli.train((label, message(label, text)) for label, text in made_up(200, own_share=0))
    assert model.classify(message("spam", "")).verdict == "spam"


def test_correlated_columns_learned_one_class_after_the_other(nb):
    chance = random.Random(0)

    def write(name, labels):
        rows = ((label, chance.gauss(label == "b", 1)) for label in labels)
        lines = (
            ",".join([c, *(f"{x + chance.gauss(0, 0.1):.3f}" for _ in range(8))]) for c, x in rows
        )
        return nb.write(name, "\n".join(["label,p,q,r,s,t,u,v,w", *lines]))

    for label in "ab":
        nb("train", "--update", write(f"{label}.csv", label * 400))
    (found,) = nb.json("eval", write("new.csv", "ab" * 1000))
    assert found["calibration_error"] < 0.05
    assert "to be calibrated" in nb("info").out


@pytest.mark.parametrize("kind", ["mail", "table"])
def test_a_released_model_learns_and_forgets_exactly(kind):
    model = nbcli.load(ROOT / f"tests/models/version-1-{kind}.json")
    before, pairs = counts_of(model), recurring(40)
    if kind == "table":
        pairs = [(label, {"text": text, "colour": "green"}) for label, text in pairs]
    model.update(pairs)
    assert model.data.blend.fitted_at == model.data.counts.size > len(pairs)
    model.forget(document for _, document in pairs)
    assert counts_of(model) == before


def statement(rows, opening_balance):
    """The balance drifts upwards, and says nothing of a payment's kind."""
    chance, pairs, balance = random.Random(rows), [], opening_balance
    for label, text in made_up(rows, TOPICS, rows):
        balance += chance.gauss(20, 200)
        pairs.append((label, {"text": text, "balance": round(balance, 2)}))
    return pairs


@pytest.mark.parametrize("rows", [40, 120])
@pytest.mark.parametrize("density", ["gaussian", "kde", "bins"])
def test_a_number_far_outside_training_is_no_evidence(rows, density):
    model = nbcli.train(statement(rows, 3000), density=density)
    later = [row for _, row in statement(200, 23_000)]
    blank = [row | {"balance": None} for row in later]
    assert (model.classify_many(later).log_scores == model.classify_many(blank).log_scores).all()
    assert "balance" not in model.explain(later[0]).columns
    assert "balance" in model.explain(later[0] | {"balance": 3000}).columns


def test_a_row_of_nothing_but_far_numbers_is_unsure():
    model = nbcli.train(
        [
            (label, {"size": n + 50 * (label == "big")})
            for label in ("big", "small")
            for n in range(40)
        ]
    )
    assert model.classify({"size": 95}).verdict == "big"
    assert model.classify({"size": 5000}).reason == "nothing in it is known to the model"


@pytest.mark.parametrize("size", [8, 12, 20, 40])
def test_with_few_labels_on_a_hard_task_verdicts_at_80_are_right(size):
    labels, texts = zip(*made_up(200, seed=99, own_share=0.15), strict=True)
    draws = [made_up(size, seed=seed, own_share=0.15) for seed in range(15)]
    given = np.array([verdicts(nbcli.train(pairs), texts) for pairs in draws])
    assert (given == labels).sum() >= 0.8 * (given != "unsure").sum()
    assert size < 40 or (given != "unsure").mean() > 0.2


def test_one_faint_clue_that_is_always_right_gives_verdicts():
    def message(label, number):
        link = f'<a href="https://{label}.example/d">here</a>'
        return f"Subject: hello\nContent-Type: text/html\n\nSee document {number} {link}".encode()

    model = nbcli.train((c, message(c, number)) for c in ("ham", "spam") for number in range(15))
    assert model.classify(message("spam", "")).probabilities["spam"] > 0.75

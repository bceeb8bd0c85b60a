import random

from conftest import made_up
from test_eval import write_rows

import nbcli


def of_kind(findings, kind):
    return [finding for finding in findings if finding["kind"] == kind]


def test_flipped_labels_come_first(nb):
    pairs = made_up(1000, own_share=0.4)
    flipped = random.Random(0).sample(range(1000), 20)
    for row in flipped:
        pairs[row] = ({"ham": "spam", "spam": "ham"}[pairs[row][0]], pairs[row][1])
    write_rows(nb, "data.csv", [*pairs, pairs[0]])
    nb.write("nb-model.json", "never read")
    findings = nb.json("audit", "data.csv")
    first = {finding["source"] for finding in findings[:20]}
    assert len(first & {f"data.csv:{row + 1}" for row in flipped}) >= 18
    odds = [finding["log_odds"] for finding in of_kind(findings, "label")]
    assert odds == sorted(odds, reverse=True) and findings[-1]["kind"] == "duplicate"
    assert all({"source", "label", "suggested"} <= finding.keys() for finding in findings)
    assert {findings[0]["label"], findings[0]["suggested"]} == {"ham", "spam"}

    text = nb("audit", "data.csv", "--top", 3).out
    assert f"data.csv row {findings[2]['row_number']} " in text
    assert f"And {len(odds) - 3} more" in text


def test_clean_documents_have_no_findings(nb):
    write_rows(nb, "data.csv", made_up(300, own_share=0.4))
    assert [finding for finding in nb.json("audit", "data.csv") if finding["kind"] != "label"] == []


def test_duplicates(nb):
    long = " ".join(text for _, text in made_up(8, seed=5))
    extra = [
        *[("ham", "see you at noon")] * 2,
        ("spam", "see you at noon"),
        ("ham", "Call me, please!"),
        ("ham", "call me please"),
        ("ham", "please call me"),
        ("spam", long),
        ("spam", long + " goodbye"),
        ("ham", ":-)"),
        ("ham", ";;"),
    ]
    write_rows(nb, "data.csv", [*extra, *made_up(60)])
    findings = nb.json("audit", "data.csv")
    (conflict,) = of_kind(findings, "conflict")
    assert (conflict["likeness"], conflict["counts"]) == ("identical", {"ham": 2, "spam": 1})
    assert (conflict["source"], conflict["suggested"]) == ("data.csv:3", "ham")
    assert {group["likeness"]: group["sources"] for group in of_kind(findings, "duplicate")} == {
        "same words": ["data.csv:4", "data.csv:5"],
        "nearly identical": ["data.csv:7", "data.csv:8"],
    }
    assert "Duplicates across classes" in nb("audit", "data.csv").out


def test_leaking_words_and_headers(nb):
    def message(label, text):
        folder, footer = ("Junk", "quarantined") if label == "spam" else ("Inbox", "")
        extra = "X-Caught: yes\n" * (label == "spam")
        return f"From: a@example.org\nTo: b@example.org\nX-Pile: {folder}\n{extra}\n{text} {footer}"

    nb.corpus([(label, message(label, text)) for label, text in made_up(80, own_share=0.2)])
    leaks = of_kind(nb.json("audit", "corpus"), "leak")
    assert {(leak["where"], leak["feature"], leak["label"]) for leak in leaks} == {
        ("header", "x-caught", "spam"),
        ("header", "x-pile: junk", "spam"),
        ("header", "x-pile: inbox", "ham"),
        ("word", "quarantined", "spam"),
    }
    assert "40 of 40" in nb("audit", "corpus").out


def test_leaking_columns(nb):
    chance = random.Random(0)
    rows = [
        (
            "abc"[kind],
            ["ann", "bob", "cy"][kind],
            round(10 * kind + chance.random(), 3),
            chance.choice("xy") if kind else "z",
            round(chance.gauss(kind, 1), 3),
        )
        for kind in [0, 1, 2] * 40
    ]
    write_rows(nb, "rows.csv", rows, ("label", "owner", "fee", "shade", "honest"))
    leaks = of_kind(nb.json("audit", "rows.csv"), "leak")
    assert {leak["feature"]: leak["label"] for leak in leaks} == {
        "owner": None,
        "fee": None,
        "shade=z": "a",
    }


def test_a_column_that_training_would_leave_out_is_still_reported(nb):
    rows = [(label, text, f"{label} desk") for label, text in made_up(80, own_share=0.2)]
    write_rows(nb, "rows.csv", rows, ("label", "text", "assignee"))
    assert [leak["feature"] for leak in of_kind(nb.json("audit", "rows.csv"), "leak")] == [
        "assignee"
    ]


def test_tiny_and_unfit_sources(nb):
    assert nbcli.audit([("a", "one"), ("b", "two")]).suspects == []
    assert "one class" in nb.refuses("audit", write_rows(nb, "one.csv", made_up(20, ("ham",))))


def test_a_topic_word_is_no_leak_but_a_tag_is():
    chance = random.Random(0)

    def somewhere(word, text):
        words = text.split()
        words.insert(chance.randrange(len(words)), word)
        return " ".join(words)

    marks = {"refunds": "a refund for", "delivery": "parcel", "spam": "[spam]", "other": ""}
    pairs = [(label, somewhere(marks[label], text)) for label, text in made_up(160, list(marks))]
    leaks = {leak.feature for leak in nbcli.audit(pairs).leaks}
    assert leaks - {"a", "for"} == {"spam"}


def test_a_row_that_recurs_is_neither_doubted_nor_a_leak():
    found = nbcli.audit([("rent", "ACME monthly payment")] * 40 + made_up(100, own_share=0.5))
    assert found.accuracy > 0.95
    assert "rent" not in [finding.label for finding in [*found.suspects, *found.leaks]]

"""Correcting a model never corrupts it, and no option is dropped or idle in silence."""

import pytest
from conftest import SAMPLES, made_up
from openpyxl import Workbook, load_workbook
from support import counts_of, documents_of, made_up_rows, with_model

import nbcli

CHARGED, LATE = "I was charged twice this week", "My parcel is late again"
TICKETS = SAMPLES / "tickets.csv"


def test_a_routed_workbook_is_corrected_in_nb_label(nb):
    with_model(nb, "tickets.csv")
    before, book = documents_of(nb.model()), Workbook()
    book.active.append(["Priority", "text"])
    for number in range(6):
        book.active.append([["High", "Low"][number % 2], f"{CHARGED}, says {'abcdef'[number]}"])
    book.save(nb.folder / "new.xlsx")
    assert "'team' or 'nb_label'" in nb.refuses("train", "--update", "new.xlsx")
    nb("classify", "new.xlsx", "-o", "routed.xlsx")
    book = load_workbook(nb.folder / "routed.xlsx")
    book.active["D2"] = "accounts"
    book.save(nb.folder / "routed.xlsx")
    assert "nb_label" in nb("train", "--update", "routed.xlsx").err
    changed = {"billing": before["billing"] + 5, "accounts": before["accounts"] + 1}
    assert documents_of(nb.model()) == before | changed


def test_the_models_own_column_comes_first(nb):
    with_model(nb, "tickets.csv")
    before = documents_of(nb.model())
    nb.write("empty.csv", f"text,team,nb_label\n{LATE},,billing\n")
    assert "--label nb_label" in nb("train", "--update", "empty.csv").err
    nb("train", "--update", nb.write("a.csv", f"text,team,nb_label\n{LATE},shipping,billing\n"))
    assert documents_of(nb.model()) == before | {"shipping": before["shipping"] + 1}


@pytest.mark.parametrize(("label", "hint"), [("biling", "'billing'?"), ("tbd", "accounts, ")])
def test_an_unknown_label_stops_the_update(nb, label, hint):
    before = with_model(nb, "tickets.csv").read_bytes()
    nb.write("more.csv", f"team,text\nShipping,{LATE}\n{label},{CHARGED}\n")
    said = nb.refuses("train", "--update", "more.csv")
    assert label in said and hint in said and "--new-class" in said
    assert (nb.folder / "nb-model.json").read_bytes() == before
    nb("train", "--update", "more.csv", "--new-class")
    assert documents_of(nb.model())[label] == 1


def test_rows_pasted_from_results_give_no_ids_as_classes(nb):
    pasted = "".join(f"{1000 + n},{CHARGED} {n},billing,billing,0.6\n" for n in range(20))
    nb.write("labelled.csv", TICKETS.read_text() + pasted)
    assert "cells" in nb.refuses("train", "labelled.csv")


def test_of_several_labels_nb_label_is_not_taken_for_all(nb):
    nb("train", SAMPLES / "issues.jsonl")
    text = ",".join(nb.model()["schema"]["text"])
    nb.write("new.csv", f"{text},nb_label\n{'it crashes on start,' * len(text.split(','))}bug\n")
    assert "--label" in nb.refuses("train", "--update", "new.csv")


@pytest.mark.parametrize("method", ["auto", "multinomial", "hybrid", "tfidf"])
def test_a_renamed_class_scores_as_it_did(method, tmp_path):
    rows = made_up(150, "abc", own_share=0.1)
    model = nbcli.train(rows, method)
    before = model.classify_many(text for _, text in rows)
    model.rename("A", "z")
    model.save(tmp_path / "model.json")
    model = nbcli.load(tmp_path / "model.json")
    after = model.classify_many(text for _, text in rows)
    assert model.labels == ["b", "c", "z"]
    assert after.probabilities == pytest.approx(before.probabilities[:, [1, 2, 0]], abs=1e-5)
    assert after.verdicts == [{"a": "z"}.get(verdict, verdict) for verdict in before.verdicts]


def test_a_renamed_model_learns_as_it_would_have():
    old, new = (nbcli.train(made_up_rows(120)) for _ in range(2))
    new.rename("ham", "wanted")
    more = made_up_rows(40, seed=1)
    old.update(more)
    new.update((label.replace("ham", "wanted"), row) for label, row in more)
    theirs, ours = (m.classify_many(row for _, row in made_up_rows(30, 2)) for m in (old, new))
    assert ours.probabilities[:, ::-1] == pytest.approx(theirs.probabilities, abs=0.01)


def test_joined_classes_have_the_counts_of_one(nb):
    pairs = made_up(90, "abc")
    nbcli.train(pairs, "multinomial").save(nb.folder / "nb-model.json")
    assert "did you mean" in nb.refuses("rename", "aa", "b")
    assert "verdict" in nb.refuses("rename", "a", "unsure")
    assert "Joined" in nb("rename", "a", "C").err
    joined = nbcli.train([(label.replace("a", "c"), text) for label, text in pairs], "multinomial")
    assert counts_of(nb.model()) == counts_of(joined)


def test_one_of_several_labels_is_renamed_in_every_set(nb):
    nb("train", SAMPLES / "issues.jsonl")
    before = nb.json("classify", SAMPLES / "issues.jsonl")
    nb("rename", "bug", "zefect")
    for old, new in zip(before, nb.json("classify", SAMPLES / "issues.jsonl"), strict=True):
        assert new["probabilities"]["zefect"] == pytest.approx(old["probabilities"]["bug"])
        assert new["confident"] == old["confident"]
    nb("rename", "zefect", "docs")
    assert "zefect" not in nb.json("classify", SAMPLES / "issues.jsonl")[0]["probabilities"]


def test_a_fresh_training_names_the_options_that_it_drops(nb):
    nb("train", TICKETS, "--method", "complement", "--alpha", 0.5)
    assert "replaced" not in nb("train", TICKETS, "--method", "complement", "--alpha", 0.2).err
    assert "had --method complement --alpha 0.2," in nb("train", TICKETS).err
    assert "replaced" not in nb("train", TICKETS).err


def test_an_option_that_does_nothing_says_so(nb):
    said = nb("train", TICKETS, "--alpha", 0.1, "--density", "kde").err
    assert said.count("alpha does nothing") == said.count("density does nothing") == 1
    assert "unknown does nothing" in nb("classify", "--unknown", "ignore", stdin=LATE).err
    assert "does nothing" in nb("eval", "--folds", 2, "--alpha", 2, TICKETS).err
    assert "nothing" not in nb("train", TICKETS, "--alpha", 0.1, "--method", "multinomial").err
    assert "one model" in nb.refuses("info", "-m", "a.json", "-m", "nb-model.json")
    nb("train", TICKETS, env={"NB_MODEL": "a:b c.json"})
    assert (nb.folder / "a:b c.json").exists()
    with pytest.warns(UserWarning, match="alpha does nothing"):
        nbcli.train(made_up(40), alpha=0.1)


def test_unsure_is_not_offered_as_a_new_class(nb):
    with_model(nb, "tickets.csv")
    said = nb.refuses("train", "--update", nb.write("a.csv", f"text,nb_label\n{LATE},unsure\n"))
    assert "verdict" in said and "--new-class" not in said


def test_an_update_names_a_setting_that_does_nothing(nb):
    assert "alpha does nothing" in nb("train", "--update", TICKETS, "--alpha", "0.3").err


def test_integer_labels_stay_integers_beside_a_missing_one():
    floats = [(1.0, CHARGED), (2.0, LATE), (float("nan"), "Hello there")]
    assert nbcli.train(floats).classify_many([LATE]).to_dict()["nb_label"].tolist() == [2]
    assert nbcli.train([(1, CHARGED), (2, LATE)]).update(floats).unchanged == 2
    with pytest.raises(nbcli.InputError, match="no class '1'"):
        nbcli.train([("1.0", CHARGED), ("2.0", LATE)]).update(floats)


def test_a_class_can_be_named_by_its_integer():
    model = nbcli.train([(1, CHARGED), (2, LATE)])
    model.rename(1, 7)
    assert model.labels == ["2", "7"] and model.explain(LATE, against=7).against == "7"


def test_one_of_several_labels_is_never_split_or_lost(nb):
    model = nbcli.train([(["food, drink", "late"], LATE), (["billing"], CHARGED)])
    model.save(nb.folder / "nb-model.json")
    nb("train", "--update", nb.write("a.csv", 'label,text\n"food, drink",The tea is cold\n'))
    assert nbcli.load(nb.folder / "nb-model.json").labels == model.labels
    for name in "none", "late;lost":
        assert "one label" in nb.refuses("rename", "late", name)

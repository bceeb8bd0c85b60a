"""Tables as banks, trackers, surveys and spreadsheets really write them."""

import io
import json
import random
import re
import zipfile

import openpyxl
import pytest
from conftest import ROOT
from test_tables import CSV, ROWS, Read, classified, number_table, workbook

import nbcli
from nbcli.errors import InputError
from nbcli.readers import streams
from nbcli.readers.text import text_digest

GERMAN = Read(number_table(["7,52", "9.308,50"])).schema
ENGLISH = Read(number_table(["7.52", "9,308.50"])).schema


@pytest.mark.parametrize(
    ("schema", "data", "suffix", "expected"),
    [
        (GERMAN, "x;y\n3.500;1\n", ".csv", [3500]),
        (GERMAN, "x,y\n3.000,1\n", ".csv", [3000]),
        (GERMAN, "x,y\n3.500,1\n2.25,1\n", ".csv", [3.5, 2.25]),
        (GERMAN, workbook([["x"], ["3.500"], [3.125], ["1,250"]]), ".xlsx", [3500, 3.125, 1.25]),
        (GERMAN, '{"x": "3.125"}\n{"x": 3.125}\n', ".jsonl", [3125, 3.125]),
        (ENGLISH, "x;y\n3,500;1\n", ".csv", [3500]),
        (ENGLISH, "x;y\n3,500;1\n2,25;1\n", ".csv", [3.5, 2.25]),
        (Read(number_table(["7,00", "12,00"])).schema, "x;y\n3.500;1\n", ".csv", [3500]),
    ],
    ids=range(8),
)
def test_a_doubtful_number_is_read_as_in_training(schema, data, suffix, expected):
    assert Read(data, suffix, schema, labelled=False).numbers("x") == expected


def test_a_table_that_shows_another_mark_in_its_other_columns_is_read_by_it():
    schema = Read("label;x;y\na;7,5;1,5\nb;9.308,50;0,5\n").schema
    assert classified("x,y\n3.500,2.5\n", schema).numbers("x") == [3.5]


def weights(unit, light="0,5", heavy="1.300,5"):
    return "w;label\n" + f"{light}{unit};light\n{heavy}{unit};heavy\n" * 2


def test_a_saved_model_remembers_marks_and_units(nb):
    nb("train", nb.write("t.csv", weights(" kg")))
    for value in "1.300", "1.300 KG":
        assert nb("classify", "--set", f"w={value}", "-f", "label").out == "heavy\n"
    assert (
        "is in g, but the column is in kg" in nb.json("classify", "--set", "w=500 g")[0]["reason"]
    )
    grams = nb.write("g.csv", weights(" g"))
    assert "is in g, but the column is in kg" in nb.refuses("train", "--update", grams)
    nb("train", grams, "-m", "g.json")
    assert "in kg and in g" in nb.refuses("merge", "nb-model.json", "g.json", "-m", "both.json")


@pytest.mark.parametrize(
    ("trained", "cell", "message"),
    [
        (" kg", "500g", "in g, but the column is in kg"),
        (" €", "$5", r"in \$, but the column is in €"),
        (" °C", "70 °F", "in °f, but the column is in °c"),
        ("", "500 g", "in g, but the column has no unit"),
        ("", "12%", "in %, but the column has no unit"),
    ],
)
def test_another_unit_is_refused(trained, cell, message):
    (batch,) = classified(f"w;n\n{cell};1\n", Read(weights(trained)).schema).batches
    assert re.search(message, batch.faults()[0])


def test_a_bad_number_costs_only_its_row(nb):
    nb("train", nb.write("t.csv", weights("")))
    found = nb.json("classify", nb.write("new.csv", "w;n\n0,5;a\nabout 3;b\n1.300,5;c\n"))
    assert [result["verdict"] for result in found] == ["light", "unsure", "heavy"]
    assert found[1]["reason"].startswith("'about 3' in column 'w' is not a number")
    assert "row 2" in nb.refuses("train", "--update", nb.write("u.csv", "w;label\nlots;heavy\n"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["41.20 DR", "3.10 CR", "1,200.00Dr", "7 cr."], [-41.2, 3.1, -1200, 7]),
        (["DR £41.20", "£3.10 (CR)", "Dr. 5", "-2 DR"], [-41.2, 3.1, -5, -2]),
        (["INR 1,200.50 Dr", "INR 3.10 Cr"], [-1200.5, 3.1]),
        (["Rs.41.20 DR", "Rs. 3.10 CR"], [-41.2, 3.1]),
        (["41.20 DR", "3.10", "9.50"], [-41.2, 3.1, 9.5]),
        (["41.20", "3.10 CR", "9.50"], [41.2, -3.1, 9.5]),
        (["-41.20", "3.10 CR", "9.50"], [-41.2, 3.1, 9.5]),
    ],
)
def test_debits_and_credits_have_opposite_signs(cells, expected):
    table = Read(number_table(cells))
    assert table.numbers("x") == expected
    assert classified(number_table(cells[1:2]), table.schema).numbers("x") == expected[1:2]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("<div><p style='margin:0'>card&nbsp;lost</p><p>to<b>day</b></p></div>", "card lost today"),
        ("card lost<BR/>today", "card lost today"),
        ("it&#39;s R&amp;D, see ?a&copy=1", "it's R&D, see ?a&copy=1"),
        ("Ann <ann@example.org> says List<Item> if a<b", None),
    ],
)
def test_html_in_a_cell_gives_the_text_that_is_shown(cell, text):
    table = Read(f'label,text\na,"{cell}"\n')
    assert table.texts[0].split() == (text or cell).split()
    assert table.digests == [text_digest(cell)]  # as in the models that have learned it


def test_labels_that_are_objects_go_by_their_names():
    issues = [{"body": text, "labels": [{"id": 7, "name": label}]} for label, text in ROWS]
    assert Read(json.dumps(issues), ".jsonl").rows == ROWS
    issues = [issue | {"labels": {"nodes": issue["labels"]}} for issue in issues]
    assert Read(json.dumps(issues), ".jsonl", label="labels").rows == ROWS
    edges = [{"body": text, "labels": {"edges": [{"node": {"name": name}}]}} for name, text in ROWS]
    assert Read(json.dumps(edges), ".jsonl", label="labels").rows == ROWS


@pytest.mark.parametrize(
    "time",
    [
        "AM GMT+1",
        "p.\xa0m. GMT-10",
        "午後 GMT+9",
        "PM GMT+5:30",
        "EST",
        "GMT+0100 (Central European Time)",
    ],
)
def test_a_short_form_keeps_its_header(time):
    rows = (
        f"2025/03/0{n} 9:0{n}:11 {time},it broke {n} times,{'ab'[n % 2]}\n" for n in range(1, 7)
    )
    table = Read("Timestamp,What went wrong?,Which team should see it?\n" + "".join(rows))
    assert table.labels == list("bababa") and "Timestamp (a date" in table.notes


def test_a_column_of_mixed_units_is_not_taken_for_one():
    rows = (f"{'ab'[n % 2]},{n * 7} {['g', 'kg', 'lb'][n % 3]},{n % 5}\n" for n in range(1, 60))
    assert "w (its units differ)" in Read("label,w,n\n" + "".join(rows)).notes


def test_a_released_model_knows_no_units_and_goes_on_learning():
    model = nbcli.load(ROOT / "tests/models/version-1-table.json")
    name = model.schema.number[0]
    assert model.classify({name: "6 ft"}).log_scores == model.classify({name: 6}).log_scores
    assert model.learn(model.labels[0], {name: "6,5 ft"}).added == 1


SHOPS = {
    "food": ["GREEN GROCER", "BAKERY", "CORNER MARKET", "FISHMONGER"],
    "travel": ["CITY BUS", "RAILCO", "FUEL STOP", "CAB*RIDE"],
}


def statement(written, rows=300, name="Who"):
    chance = random.Random(0)
    labels = chance.choices(list(SHOPS), k=rows)
    lines = (f"{label},{written(chance.choice(SHOPS[label]), chance)}," for label in labels)
    return f"label,{name},amount\n" + "".join(f"{x}{chance.randrange(90)}.5\n" for x in lines)


@pytest.mark.parametrize(
    "written",
    [
        lambda shop, chance: f"{shop} {chance.randrange(4)}",
        lambda shop, chance: f"{shop} {chance.randrange(10**6)}",
        lambda shop, chance: f"{shop} {chance.choice(['', 'YORK', 'BATH', 'HULL'])}",
    ],
)
@pytest.mark.parametrize("rows", [40, 2000])
def test_payees_are_text(written, rows):
    assert Read(statement(written, rows)).schema.text == ("Who",)


@pytest.mark.parametrize(
    "written",
    [
        lambda shop, chance: shop,
        lambda shop, chance: f"Room {chance.randrange(40)}",
        lambda shop, chance: f"{shop[:3]}-{chance.randrange(10**5)}",
    ],
)
def test_few_values_and_keys_are_not_text(written):
    assert Read(statement(written)).schema.text == ()


@pytest.mark.parametrize(
    "form", ["+44 20 7946 {}", "(202) 555 {}", "+33 1 23 45 67 {}", "+1202555{}", "202-555-{} x12"]
)
def test_phone_numbers_are_neither_text_nor_amounts(form):
    table = Read(statement(lambda _, chance: form.format(chance.randrange(1000, 9999))))
    assert "Who (an id)" in table.notes


@pytest.mark.parametrize(
    ("data", "labels", "note"),
    [
        ("label,n\nEU,1\nNA,2\n,3\nAPAC,5\n", ["EU", "NA", "APAC"], "NA is taken for a class"),
        ("label,n\nEU,NA\nNA,2\nUS,3\nUS,5\n", ["EU", "US", "US"], "NA is taken for no label"),
        ("label,n\n1,1\nNA,2\n0,4\n", ["1", "0"], "NA is taken for no label"),
        ("label,n\na,1\nNULL,2\nb,4\n", ["a", "b"], "NULL is taken for no label"),
    ],
)
def test_na_is_a_class_unless_the_table_uses_it_for_missing_numbers(data, labels, note):
    table = Read(data)
    assert table.labels == labels and note in table.notes


def test_a_payee_beside_a_text_is_no_leak():
    data = statement(lambda shop, chance: f"{shop} {chance.randrange(4)}", name="Payee")
    data = data.replace("amount\n", "amount,text\n").replace(".5\n", ".5,paid by card\n")
    assert Read(data).schema.text == ("Payee", "text")


def test_a_repeated_label_column_is_several_labels(nb):
    nb("train", nb.write("t.csv", "text,Labels,Labels\nit broke,bug,\nugly and broken,ui,bug\n"))
    assert nbcli.load(nb.folder / "nb-model.json").labels == ["bug", "ui"]


def test_a_value_that_gave_no_evidence_is_named(nb):
    nb("train", nb.write("t.csv", statement(lambda shop, _: shop)))
    nb.write("new.csv", "Who,amount\nBakery,3\nToy Shop,4\n,5\nToy Shop,6\n")
    for arguments in ["classify", "new.csv"], ["explain", "--set", "who=Toy Shop"]:
        said = nb(*arguments).err
        assert "Who=Toy Shop" in said and "Bakery" not in said


def test_a_repeated_column_is_one_list_however_often_it_comes():
    rows = "".join(f"{'ab'[n % 2]},ui{n % 3},{'db' * (n % 5 > 2)},{n % 4},9\n" for n in range(30))
    table = Read("label,Tag,Tag,Hours,Hours\n" + rows)
    assert table.texts[2:4] == ["ui2", "ui0\ndb"]
    assert "called Hours, only the first" in table.notes
    again = classified("Tag,Tag,Tag,Hours\nui2,,,2\nui0,db,,3\n", table.schema)
    assert again.digests == table.digests[2:4]
    assert classified("Tag,Hours\nui2,2\n", table.schema).digests == table.digests[2:3]


ANSWERS = "".join(f"{n * 37 % 90},it went wrong {n} times,{'ab'[n % 2]}\n" for n in range(8))


@pytest.mark.parametrize(
    "more",
    [
        'Time,What happened?,Who?\n"{""ImportId"":""t""}","{""ImportId"":""a""}",\n',
        "Seconds taken,Tell us what happened,Which team should help?\n",
        "Duration,Tell us what happened,Team\n",
        ",Open-Ended Response,Response\n",
        "[s],,\n",
        "s,-,-\n",
    ],
)
def test_more_header_rows_are_not_data(more):
    table = Read(f"Duration,Q1,Q2\n{more}{ANSWERS}", label="Q2")
    clean = Read(f"Duration,Q1,Q2\n{ANSWERS}", label="Q2")
    assert (table.digests, table.sources) == (clean.digests, clean.sources)
    assert "below the header" in table.notes
    assert table.batches[0].row_numbers()[0] == 2 + more.count("\n")


@pytest.mark.parametrize("first", [",why is it so?,c", ",,c", "NA,hello,c", ",who are you?,"])
def test_an_odd_first_row_is_still_data(first):
    assert len(Read(f"Duration,Q1,Q2\n{first}\n{ANSWERS}", forced="a").labels) == 9


def test_a_row_of_units_is_remembered():
    schema = Read("label,w,h\n,kg,cm\na,1,20\nb,3,40\n").schema
    assert classified("w,h\n2 kg,30\n", schema).numbers("w") == [2]
    with pytest.raises(InputError, match="'w' is in g, but the model has it in kg"):
        classified("w,h\n(g),(cm)\n2,30\n", schema)


def edited(change, *sheets):
    book = openpyxl.load_workbook(io.BytesIO(workbook(*sheets)))
    change(*book.worksheets[1:])
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_merged_cells_are_filled_down():
    def merge(sheet):
        for cells in "B1:C1", "B4:B5", "B6:B7", "C6:C7":
            sheet.merge_cells(cells)

    rows = [["Report"], ("label", "text"), *ROWS[:2], (None, ROWS[2][1]), ROWS[0], (), (None, "x")]
    table = Read(edited(merge, [[None, *row] for row in rows]), ".xlsx")
    assert table.rows == [*ROWS, ROWS[0]]


@pytest.mark.parametrize("cell", ["Z900", "XFD1048576"])
@pytest.mark.parametrize("named", [{}, {"label": "label", "text": ("text",)}])
def test_a_stray_cell_on_another_sheet_is_ignored(cell, named):
    data = edited(
        lambda notes, _: notes.__setitem__(cell, "x"), [["Hi"]], [["label", "text"], *ROWS]
    )
    assert Read(data, ".xlsx", **named).rows == ROWS


def with_stored(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as book, zipfile.ZipFile(out := io.BytesIO(), "w") as to:
        for name in book.namelist():
            to.writestr(name, book.read(name).replace(b"<v></v>", b"<v />").replace(old, new))
    return out.getvalue()


def test_formulas_without_a_value_are_refused_where_they_matter():
    rows = [("label", "text", "size"), *((*row, "=LEN(B2)") for row in ROWS)]
    data = workbook([["=TODAY()"], *rows])
    for unfit in data, with_stored(data, b"<v />", b"<v>0</v>"):
        with pytest.raises(InputError, match="cell C3 is a formula whose value was never stored"):
            Read(unfit, ".xlsx")
    assert Read(data, ".xlsx", ignore=("size",)).rows == ROWS
    assert Read(data, ".xlsx", label="label", text=("text",)).rows == ROWS
    assert Read(with_stored(data, b"<v />", b"<v>7</v>"), ".xlsx").numbers("size") == [7] * 3


def test_leading_spaces_are_given_back():
    data = 'label,text,note\nspam,"  win, win",  two\n ham, "quoted, late", one\n'
    rows = Read(data, text=("text",)).batches[0].table().rows
    assert rows == [("spam", "  win, win", "  two"), ("ham", "quoted, late", "one")]


def test_a_line_in_the_registry_is_all_that_a_table_format_needs(tmp_path, monkeypatch):
    (tmp_path / "colons.py").write_text(
        "from nbcli.readers.tables.grid import Grid, cell_blocks\n"
        "def read(source, wanted):\n"
        "    header, *rows = (line.decode().strip().split(':') for line in source.stream)\n"
        "    return Grid(source.path, header, cell_blocks(list(zip(*rows)), len(rows)))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(streams.TABLE_FORMATS, ".colons", "colons")
    (tmp_path / "t.colons").write_text(CSV.replace(",", ":"), "utf-8")
    assert nbcli.train(nbcli.read(tmp_path / "t.colons", labelled=True)).labels == ["ham", "spam"]

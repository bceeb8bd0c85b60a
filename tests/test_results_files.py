"""Results that go back to a colleague: `-o`, `--top`, and rows as a spreadsheet numbers them."""

import csv
import io
import json
import random
import re
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from conftest import SAMPLES
from pytest import approx
from support import with_model

CHARGED, LATE = "I was charged twice on my invoice", "My parcel is late and tracking is stuck"
VERDICT = ["nb_verdict", "nb_label", "nb_probability", "nb_reason"]
AWKWARD = ["=1+1", "+44 20 7946", "-x", "@SUM(A1)", "{=A1}", "007", "1e5", "TRUE", "2024-01-02"]
AWKWARD += ["http://example.com", "<r><t>x</t></r>", "_x0041_", "a\x1bb", "two\nlines", "😀"]


@pytest.fixture
def nb(nb):
    with_model(nb, "tickets.csv")
    return nb


def write_workbook(nb, name, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(nb.folder / name)


def cells_of(nb, name):
    return list(openpyxl.load_workbook(nb.folder / name).active.iter_rows())


def values_of(nb, name):
    return [[cell.value for cell in row] for row in cells_of(nb, name)]


def rows_of(data, encoding="utf-8", delimiter=","):
    return list(csv.reader(io.StringIO(data.decode(encoding), newline=""), delimiter=delimiter))


def test_a_workbook_comes_back_with_its_types(nb):
    header = ["id", "code", "day", "opened", "at", "took", "amount", "urgent", "empty", "text"]
    when = date(2024, 3, 9), datetime(2024, 3, 9, 14, 5), time(9, 30), timedelta(hours=30)
    row = [123456789012, "42", *when, 12.5, True, None, CHARGED]
    write_workbook(nb, "in.xlsx", [header, row])
    run = nb("classify", "in.xlsx", "-o", "out.xlsx", "--top", 2)
    assert (run.out, run.err) == ("", "Wrote out.xlsx.\n")
    (result,) = nb.json("classify", "in.xlsx", "--top", 2)
    first, second = ([top["label"], approx(top["probability"], abs=1e-6)] for top in result["top"])
    row[2] = datetime(2024, 3, 9)  # as openpyxl gives any date
    assert values_of(nb, "out.xlsx") == [
        [*header, *VERDICT[:3], "nb_label_2", "nb_probability_2", "nb_reason"],
        [*row, "billing", *first, *second, None],
    ]
    assert [result["row"][name] for name in ("id", "code", "urgent")] == [row[0], "42", True]

    nb("classify", "out.xlsx", "-o", "again.csv")
    assert rows_of((nb.folder / "again.csv").read_bytes(), "utf-8-sig")[0] == header + VERDICT


@pytest.mark.parametrize("source", ["in.csv", "in.jsonl"])
def test_text_stays_text_in_a_workbook(nb, source):
    with (nb.folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("=name", "text"), *((text, text) for text in AWKWARD)])
    nb.write("in.jsonl", "\n".join(json.dumps({"=name": text, "text": text}) for text in AWKWARD))
    nb("classify", source, "-o", "out.xlsx")
    assert {cell.data_type for row in cells_of(nb, "out.xlsx") for cell in row[:2]} == {"s"}
    read_back = [list(result["row"].values()) for result in nb.json("classify", "out.xlsx")]
    assert read_back == [[text, text] for text in AWKWARD]


def test_a_column_of_numbers_in_a_csv_is_numbers_in_a_workbook(nb):
    long = "1234567890123456789"
    nb.write("in.csv", f"sum;zip;id;text\n1.234,50;01067;{long};12\n-3;10115;7;13\n")
    nb("classify", "in.csv", "-o", "out.xlsx")
    rows = [row[:4] for row in values_of(nb, "out.xlsx")[1:]]
    assert rows == [[1234.5, "01067", long, "12"], [-3, "10115", "7", "13"]]
    assert cells_of(nb, "out.xlsx")[1][0].number_format == "#,##0.00"


@pytest.mark.parametrize(
    ("delimiter", "decimal", "encoding", "start"),
    [
        (",", ".", "utf-8", ""),
        (";", ",", "utf-8", "\ufeff"),
        (";", ".", "utf-8", ""),
        (";", ",", "cp1252", "sep=;\n"),
        ("\t", ",", "utf-16-le", "\ufeff"),
    ],
)
def test_a_csv_keeps_its_dialect(nb, delimiter, decimal, encoding, start):
    own = [["amount", "text"], [f"12{decimal}50", f"{CHARGED} für die Größe"], ["3", LATE]]
    nb.write("in.csv", (start + "\r\n".join(map(delimiter.join, own))).encode(encoding))
    nb("classify", "in.csv", "-o", "out.csv")
    data, mark = (nb.folder / "out.csv").read_bytes(), start.encode(encoding)
    assert data.startswith(mark + "amount".encode(encoding))
    rows = rows_of(data.removeprefix(mark), encoding, delimiter)
    assert [row[:2] for row in rows] == own and rows[0][2:] == VERDICT
    assert rows[1][2] == "billing" and rows[1][4][1] == decimal
    assert nb("classify", "in.csv", "-f", "csv").out.startswith("amount,text,")


def test_a_class_beyond_the_code_page_makes_it_utf8(nb):
    nb("train", "--force", nb.corpus([("рахунки", "Größe"), ("доставка", "Paket")]))
    nb.write("in.csv", "id;text\n1;Die Größe ist für mich schön\n".encode("cp1252"))
    nb("classify", "in.csv", "-o", "out.csv")
    data = (nb.folder / "out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and "schön;unsure;рахунки" in data.decode()


def test_the_suffix_chooses_the_format(nb):
    nb.write("in.tsv", f"id\ttext\n1\t={CHARGED}\n2\t{LATE}\n")
    for name in "out.csv", "out.TSV", "out.jsonl":
        assert nb("classify", "in.tsv", "-q", "--is", "billing", "-o", name).err == ""
    rows = rows_of((nb.folder / "out.csv").read_bytes())
    assert [row[:3] for row in rows[1:]] == [["1", f"'={CHARGED}", "billing"]]
    assert rows_of((nb.folder / "out.TSV").read_bytes(), delimiter="\t") == rows
    printed = nb("classify", "in.tsv", "--is", "billing", "-f", "json").stdout
    assert (nb.folder / "out.jsonl").read_bytes() == printed
    assert ".xlsx" in nb.refuses("classify", "in.tsv", "-o", "out.xls")
    assert "suffix" in nb.refuses("classify", "in.tsv", "-o", "out.csv", "-f", "label")


@pytest.mark.parametrize("command", ["classify", "audit"])
def test_a_source_is_never_replaced(nb, command):
    table = nb.write("data/in.csv", (SAMPLES / "tickets.csv").read_bytes())
    (nb.folder / "link.csv").symlink_to(table)
    (nb.folder / "hard.csv").hardlink_to(table)
    for source in "data/in.csv", "data":
        for name in "data/in.csv", "./data/../data/in.csv", "link.csv":
            assert "inputs" in nb.refuses(command, source, "-o", name)
    assert "inputs" in nb.refuses(command, "data/in.csv", "-o", "hard.csv")
    nb.shell(f"nb {command} - --text text -o link.csv < data/in.csv", status=2)
    assert table.read_bytes() == (SAMPLES / "tickets.csv").read_bytes()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_a_failure_leaves_the_earlier_file(nb, name):
    nb.write("good.csv", f"id,text\n1,{LATE}\n")
    nb.write("bad.csv", f'id,text\n1,{LATE}\n2,"never closed\n')
    earlier, before = nb.write(name, "earlier"), set(nb.folder.iterdir())
    for second in "bad.csv", "missing.csv":
        assert second in nb("classify", "good.csv", second, "-o", name, status=2).err
    assert earlier.read_text() == "earlier" and set(nb.folder.iterdir()) == before


def test_a_cell_is_not_cut_to_fit_a_workbook(nb):
    message = nb.refuses("classify", "--lines", "-o", "out.xlsx", stdin="😀 " * 12_000)
    assert "32,767" in message and not (nb.folder / "out.xlsx").exists()


def test_top_works_in_every_format(nb):
    nb.write("a.txt", CHARGED)
    (result,) = nb.json("classify", "a.txt", "--top", 99)
    chances = result["probabilities"]
    ranked = sorted(chances, key=chances.get, reverse=True)
    assert result["top"] == [{"label": c, "probability": chances[c]} for c in ranked]
    pairs = [cell for c in ranked[:2] for cell in (c, f"{chances[c]:.6f}")]

    def printed(name):
        return nb("classify", "a.txt", "--top", 2, "-f", name).out.splitlines()[-1]

    assert printed("label").split("\t") == ranked[:2]
    assert printed("source").split("\t") == ["a.txt", *ranked[:2]]
    assert (
        printed("tsv").split("\t") == printed("csv").split(",")[:-1] == ["a.txt", "billing", *pairs]
    )
    kept = nb("classify", "--lines", "--is", "billing", "--top", 2, stdin=CHARGED).out
    assert ranked[1] in kept and CHARGED in kept


def test_lines_come_with_their_verdicts(nb):
    lines = [CHARGED, 'a "quoted", vague line']
    nb.write("in.txt", "\r\n".join(lines))
    asked = "classify", "--lines", "in.txt"
    assert [result["line"] for result in nb.json(*asked)] == lines
    assert [row[-2] for row in rows_of(nb(*asked, "-f", "csv").stdout)] == ["line", *lines]
    for name in "text", "tsv":
        assert nb(*asked, "--least-sure", 1, "-f", name).out.endswith(lines[1] + "\n")
    nb(*asked, "--least-sure", 2, "-o", "out.xlsx")
    assert [row[-2] for row in values_of(nb, "out.xlsx")] == ["line", *lines[::-1]]


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
def test_people_see_the_row_that_their_spreadsheet_shows(nb, name):
    chance, header = random.Random(0), ["id", "text"]
    rows = [[], ["Tickets of March"], header]
    for _ in range(300):
        ticket = [str(len(rows) + 1), chance.choice([LATE, f"{CHARGED}\nand\nagain"])]
        rows.append(chance.choice([*[ticket] * 8, [], header]))
    write_workbook(nb, "in.xlsx", rows)
    with (nb.folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    results = nb.json("classify", name)
    assert [r["source"] for r in results] == [f"{name}:{n + 1}" for n in range(len(results))]
    assert all(result["row_number"] == int(result["row"]["id"]) for result in results)
    lines = nb("classify", name).out.splitlines()
    assert [line.split()[2:5] for line in lines] == [[name, "row", r["row"]["id"]] for r in results]


def test_an_audit_gives_back_the_rows_to_look_at(nb):
    header, *rows = rows_of((SAMPLES / "tickets.csv").read_bytes())
    wrong = ["shipping", "Please refund the charge on my invoice, I was billed twice"]
    rows = [[*row, number] for number, row in enumerate([*rows, wrong, rows[0]], 3)]
    write_workbook(nb, "in.xlsx", [["All tickets"], [*header, "id"], *rows])
    run = nb("audit", "in.xlsx", "-o", "out.xlsx")
    assert run.out == "" and "suspect labels" in run.err
    names, *found = values_of(nb, "out.xlsx")
    found = [dict(zip(names, row, strict=True)) for row in found]
    assert names[:3] == [*header, "id"] and all(row["nb_row"] == row["id"] for row in found)
    first = found[0]
    assert (first["text"], first["nb_suggested"]) == (wrong[1], "billing")
    assert first["nb_probability"] > 0.8
    assert [row["id"] for row in found if row["nb_finding"] == "duplicate"] == [3, rows[-1][2]]

    assert f"in.xlsx row {first['id']} " in nb("audit", "in.xlsx").out
    assert f"in.xlsx row {first['id']} " in nb("eval", "in.xlsx", "--folds", 3).out
    nb("audit", "in.xlsx", "-o", "out.jsonl")
    first_object = json.loads((nb.folder / "out.jsonl").read_text().splitlines()[0])
    assert first_object["row"]["id"] == first_object["row_number"] == first["id"]


def test_an_audit_of_files_names_them(nb):
    pairs = [("a", CHARGED), ("b", CHARGED), ("a", "refund please"), ("b", LATE)]
    nb("audit", nb.corpus(pairs), "-o", "out.csv")
    rows = rows_of((nb.folder / "out.csv").read_bytes())
    assert ["corpus/b/1.txt", "b", CHARGED, "conflict"] in [row[:4] for row in rows]


def test_several_labels_in_each_form(nb):
    tagged = ["bug crash", "ui button", "docs manual", "bug __label__ui crash button"] * 2
    nb("train", "--force", "--lines", nb.write("tags", "".join(f"__label__{t}\n" for t in tagged)))
    asked = "--lines", nb.write("new.txt", "crash crash button button\nmanual manual\n").name
    asked += "--threshold", "70%"
    both, one = nb("classify", *asked).out.splitlines()
    assert re.fullmatch(r"bug,ui .* new.txt:1  \(bug [\d.]+%, ui [\d.]+%\)", both)
    assert re.fullmatch(r"docs .* new.txt:2", one) and one.index("%") == both.index("%")
    nb("classify", *asked, "--top", 2, "-o", "out.xlsx")
    _, verdict, first, chance, second, other_chance, *_ = values_of(nb, "out.xlsx")[1]
    assert (verdict, {first, second}) == ("bug,ui", {"bug", "ui"}) and chance + other_chance > 1.4
    text = nb("explain", *asked, "--html", "page.html").out
    assert text.count("new.txt:1") == 1 and "not bug" in text and "not ui" in text
    assert "in 2 documents" in (nb.folder / "page.html").read_text()


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv"])
@pytest.mark.parametrize("rows", [1, 300])
def test_a_file_that_cannot_grow_is_a_plain_error_with_a_path(nb, name, rows):
    nb.write("in.csv", "text\n" + f"{CHARGED * 40}\n" * rows)
    said = nb.shell(
        f"ulimit -f 1; nb classify -j 1 in.csv -o {name}", b"", 2, {"TMPDIR": str(nb.folder)}
    ).err
    assert said == f"nb: {nb.folder if name.endswith('xlsx') else name}: File too large\n"
    assert not (nb.folder / name).exists()

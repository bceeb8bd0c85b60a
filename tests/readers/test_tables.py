import io
import json
import pickle
import random
from unittest.mock import patch

import numpy as np
import openpyxl
import pytest

from nbcli.documents import TEXT_COLUMN_BREAK, Schema
from nbcli.errors import InputError, NbError
from nbcli.readers import ReadOptions, lines, tables
from nbcli.readers.streams import Input
from nbcli.readers.tables import (
    batch_of_rows,
    delimited,
    grid,
    infer_schema,
    open_table,
)
from nbcli.readers.text import text_digest

ROWS = [("spam", "win a café meal"), ("ham", "see you at noon"), ("ham", "lunch is here")]
CSV = "label,text\n" + "".join(f"{label},{text}\n" for label, text in ROWS)
MIXED = Schema("label", (), ("colour",), ("size",))


class Read:
    def __init__(self, data, suffix=".csv", schema=None, forced=None, labelled=True, **named):
        stream = io.BufferedReader(io.BytesIO(data.encode() if isinstance(data, str) else data))
        ignore = named.pop("ignore", ())
        options = ReadOptions(labelled=labelled, columns=Schema(**named), ignore=ignore)
        with patch.object(tables, "table_suffix", return_value=suffix):
            table = open_table(Input("t", stream), options, schema, forced)
        self.batches = [pickle.loads(pickle.dumps(parcel)).open() for parcel in table.parcels()]
        self.schema, self.notes = table.schema, "\n".join(table.notes)
        self.labels = [label for batch in self.batches for label in batch.labels]
        self.sources = [source for batch in self.batches for source in batch.sources]
        self.texts = [content.text for batch in self.batches for content in batch.contents()]
        self.digests = [int(digest) for batch in self.batches for digest in batch.digests()]
        self.rows = list(zip(self.labels, self.texts, strict=True))

    def numbers(self, name):
        values = np.concatenate([batch.numbers()[name] for batch in self.batches])
        return [None if np.isnan(value) else value for value in values.tolist()]


def classified(data, schema, **named):
    return Read(data, schema=schema, labelled=False, **named)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def number_table(cells, delimiter=";"):
    return f"label{delimiter}x\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)


@pytest.fixture
def small_chunks(monkeypatch):
    for module in (lines, grid):
        monkeypatch.setattr(module, "PARCEL_BYTES", 1000)


@pytest.mark.parametrize(
    "data",
    [
        *(CSV.replace(",", delimiter) for delimiter in [",", ";", "\t", "|", " , "]),
        *(CSV.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]),
        *(CSV.replace("\n", end) for end in ["\r\n", "\r", "\n\n", "\n,\n", "\n  \n", ",,\n"]),
        "sep=;\n" + CSV.replace(",", ";"),
        "Our messages\n\n" + CSV,
        "Our messages,\n,\n" + CSV,
        "Exported,2024-01-31\n" + CSV,
        "# from the help desk, last May\n" + CSV,
        f"```csv\n{CSV}```\n",
        CSV.rstrip(),
        CSV + "label,text\n",
        CSV.removeprefix("label,text\n"),
        CSV.replace("label,text", "v1,v2,,,"),
        CSV.replace("label,text", " Label , TEXT "),
    ],
)
def test_forms_of_one_table(data):
    table = Read(data)
    assert table.rows == ROWS
    assert table.sources == ["t:1", "t:2", "t:3"]
    assert table.digests == [text_digest(text) for _, text in ROWS]


def test_a_value_that_is_also_a_column_name():
    assert Read("spam,text\nspam,free pills\nspam,win now\nham,text\n").schema.label == "spam"
    assert len(Read("".join(f"question\twhy is it {row}\n" for row in range(4))).labels) == 4


def test_json_lines_and_arrays():
    records = [{"label": label, "body": {"text": text}} for label, text in ROWS]
    assert Read("\n\n".join(map(json.dumps, records)), ".jsonl").rows == ROWS
    assert Read(json.dumps(records, indent=1), ".jsonl").rows == ROWS


def test_a_workbook_with_a_cover_sheet_and_a_margin():
    rows = [["Report"], [], *([None, *row] for row in [("label", "text"), *ROWS])]
    table = Read(workbook([["Read me"]], rows), ".xlsx")
    assert table.rows == ROWS
    assert "Read sheet" in table.notes


def test_quoted_line_breaks_across_chunks(small_chunks):
    texts = [f'row {row} says\n"hello",\nagain' for row in range(900)]
    quoted = (text.replace('"', '""') for text in texts)
    assert Read("label,text\n" + "".join(f'a,"{text}"\n' for text in quoted)).texts == texts


def test_stray_quotes_in_a_file_of_tabs_without_a_header():
    texts = ['"Go on then', "it is fine", 'so she said"', '"Hi" he said', '"never closed at all']
    data = "".join(f"{'ab'[row % 2]}\t{text}\n" for row, text in enumerate(texts))
    assert Read(data, ".tsv").texts == texts


def test_a_final_text_cut_by_unquoted_commas_is_joined():
    assert classified(CSV + "ham,yes,no,maybe\n", None).texts[-1] == "yes,no,maybe"
    assert Read(CSV.replace("text", "text,,") + "ham,yes,no,maybe\n").texts[-1] == "yes,no,maybe"


@pytest.mark.parametrize("copies", [1, 500])
def test_a_row_with_more_cells_than_the_header_gives_no_label(copies, small_chunks):
    with pytest.raises(InputError, match=f"row {4 * copies + 1}: 3 cells under a header of 2"):
        Read(CSV * copies + "T-17,my card is lost,ham\n")


def test_an_encoding_that_shows_late(small_chunks):
    data = "label,text\n" + "ham,plain old words\n" * 900 + "spam,Привіт усім у цьому місті\n"
    assert Read(data.encode("cp1251")).texts[-1] == "Привіт усім у цьому місті"


def test_a_cell_of_a_million_characters():
    assert len(Read(CSV + f'ham,"{"words" * 200_000}"\n').texts[-1]) == 1_000_000


@pytest.mark.parametrize("row", ["x" * 9000, '"' + "x\n" * 9000])
def test_a_row_past_the_limit(row, small_chunks, monkeypatch):
    for module in (lines, delimited):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 5000)
    with pytest.raises(InputError, match=r"larger than|not closed"):
        Read(f"{CSV}ham,{row}")


def test_plain_and_quoted_rows_read_alike(small_chunks):
    rows = [
        ("" if row % 97 == 0 else "ab"[row % 2], ["Red ", "blue"][row % 3 > 0], f"{row * 0.37:.2f}")
        for row in range(2000)
    ]
    rows[900], rows[1200], rows[1500] = ("a", "", "NA"), ("", "", ""), ("a", "red", "inf")
    rows.insert(0, ("label", "colour", "size"))
    plain = Read("".join(",".join(row) + "\n" for row in rows))
    quoted = Read("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows))
    assert plain.schema[:4] == MIXED[:4]
    assert plain.sources == quoted.sources and plain.sources[-1] == "t:1999"
    assert (plain.labels, plain.digests) == (quoted.labels, quoted.digests)
    assert plain.batches[-1].table()[1][-1] == rows[-1]


def test_labels_are_tidied_and_rows_without_one_counted():
    table = Read("label,text\n1,a b c\n 1.0 ,d e f\n,g h i\n0,j k l\n")
    assert (table.labels, table.sources) == (["1", "1", "0"], ["t:1", "t:2", "t:4"])
    assert table.batches[0].skipped == {"rows without a label": 1}


def test_a_forced_label_needs_no_column():
    assert Read("text\nhello, you\nbye\n", forced="ham").rows == [
        ("ham", "hello, you"),
        ("ham", "bye"),
    ]


def test_a_row_of_totals_is_skipped():
    assert Read("label,x\na,1\nb,2\nTotal,3\n").labels == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["5,92", "1 234,5", "1.234", "NA", "?", ""], ";", [5.92, 1234.5, 1234, None, None, None]),
        (["1,234.5", "1,234", "1e3", "#DIV/0!"], ";", [1234.5, 1234, 1000, None]),
        (["1,234", "950"], ",", [1234, 950]),
        (["1,234", "950"], ";", [1.234, 950]),
        (["1.234", "950"], ";", [1.234, 950]),
        (["$5", "(3)", "−2", "4-", "-$12", "１２"], ",", [5, -3, -2, -4, -12, 12]),
        (["12%", "0", "0.5 %", "0"], ",", [12, 0, 0.5, 0]),
        (["5 kg", "6.5 kg", ""], ",", [5, 6.5, None]),
    ],
)
def test_numbers_as_people_write_them(cells, delimiter, expected):
    assert Read(number_table(cells, delimiter)).numbers("x") == expected


def test_a_doubtful_number_that_the_format_settles_is_noted():
    assert "'1,234' is read as 1234" in Read(number_table(["1,234", "950"], ",")).notes


@pytest.mark.parametrize(
    ("data", "suffix", "message"),
    [
        (
            number_table([1, 2, "about 3", 4]),
            ".csv",
            "t row 4: 'about 3' in column 'x' is not a num",
        ),
        (
            number_table(["950", "1,234"], "\t"),
            ".tsv",
            "t row 3: '1,234' in column 'x' is ambiguous",
        ),
        (workbook([["label", "x"], ["a", 1.5], ["b", "1,234"]]), ".xlsx", "t row 3: .* ambiguous"),
        ("label,x\na,1\nb,2\na,1,234\n", ".csv", "t row 4: 3 cells under a header of 2"),
        (CSV + 'ham,"open\nham,shut\n', ".csv", "line 5.*not closed"),
        (CSV + "and a second line\n", ".csv", "t row 5: .* one cell where 2"),
        ("a,b\nx,p\ny,p\nx,q\n", ".csv", "--label. The columns are 'a', 'b'"),
        (number_table(["$5", "$6", "€7"]), ".csv", r"'€7' in column 'x' is in €, but .* in \$"),
        ("label,text\n", ".csv", "no rows"),
        ("", ".csv", "empty"),
        ('{"label": "a"}\n{"label": }\n', ".jsonl", "line 2 is not JSON"),
        ("3\n", ".jsonl", "not a JSON object"),
        (CSV, ".xlsx", "not a readable workbook"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "workbook",
)
def test_refusals_name_the_cause(data, suffix, message):
    with pytest.raises(InputError, match=message):
        Read(data, suffix)


def tickets():
    lines = [",ticket_id,opened,author,body,team,assignee,urgency,hours,nb_label"]
    for row in range(60):
        team = row % 3
        lines.append(
            f"{row},T{row},2024-01-{row % 28 + 1:02} 10:00,user{row},please mend thing {row},"
            f"team{team},agent{team}{row % 2},{['low', 'high'][row % 2]},{row * 7 % 11}.5,{team}"
        )
    return "\n".join(lines)


def test_columns_are_typed_and_the_useless_left_out():
    table = Read(tickets(), label="Team")
    assert table.schema[:4] == ("team", ("body",), ("urgency",), ("hours",))
    for reason in ["ticket_id (an id)", "opened (a date", "assignee (it gives", "nb_label (nb's"]:
        assert reason in table.notes
    assert "nb_label" not in table.batches[0].table()[0]


@pytest.mark.parametrize(("name", "odd"), [("desk", ""), ("Assigned_To", "agent00")])
def test_a_leak_is_found_despite_empty_cells_and_stand_ins(name, odd):
    rows = (
        f"team{row % 3},please mend thing {row},{f'agent{row % 3}{row % 2}' if row % 7 else odd}\n"
        for row in range(200)
    )
    assert f"{name} (it gives" in Read(f"label,body,{name}\n" + "".join(rows)).notes


def test_without_a_text_a_telling_column_is_no_leak():
    assert "assignee" in Read(tickets(), label="team", ignore=("body",)).schema.category


def test_only_named_columns_are_used():
    table = Read(tickets(), label="team", text=("body", "author"), category=("hours",))
    assert table.schema == Schema("team", ("body", "author"), ("hours",))
    assert table.texts[0] == f"please mend thing 0{TEXT_COLUMN_BREAK}user0"


@pytest.mark.parametrize("text", ["很好吃{}送餐也快", "word{}", "where is card {}"])
def test_short_texts_in_many_classes(text):
    data = "kind,said\n" + "".join(f"c{row % 77},{text.format(row)}\n" for row in range(400))
    assert Read(data).schema == Schema("kind", ("said",))


def test_identity_follows_the_values_alone():
    first = Read("label,colour,size\na,red,1000\na,red,2.5\nb,blue,1000\n")
    again = classified("SIZE;note;Colour\n1e3;x;Red\n2,50;y;red\n1 000;z;blue\n", MIXED)
    rows = [{"size": 1000, "colour": "red"}, {"Size": "2.5", "colour": "RED"}]
    assert first.digests == again.digests and len(set(first.digests)) == 3
    assert batch_of_rows(rows, MIXED).digests().tolist() == first.digests[:2]


def test_classifying_drops_no_row():
    data = 'text\n""\n"one, two"\n5\ntext\n""\n'
    assert classified(data, Schema()).texts == ["", "one, two", "5", "text", ""]


@pytest.mark.parametrize("schema", [None, Schema(), Schema("v1", ("v2",))])
def test_a_model_of_one_text_takes_the_evident_column(schema):
    assert classified(CSV, schema).texts == [text for _, text in ROWS]
    assert classified("id,label,said\n1,a,hi\n2,b,bye\n", schema).texts == ["hi", "bye"]


def test_a_column_that_the_model_needs():
    with pytest.raises(InputError, match="no column 'size'"):
        classified("colour,weight\nred,3\n", MIXED)


def test_take():
    (batch,) = Read("label,colour,size\na,red,1\nb,blue,2\nc,red,3\n").batches
    part = batch.take([2, 1, 0]).take([0, 2])
    assert (list(part.sources), part.labels) == (["t:3", "t:1"], ["c", "a"])
    assert part.digests().tolist() == batch.digests()[[2, 0]].tolist()
    assert part.table()[1] == [("c", "red", "3"), ("a", "red", "1")]


def test_mappings():
    rows = [{"note": "a fine day out", "size": 1.5, "ok": True}, {"size": None, "ok": False}]
    schema = infer_schema(rows)
    assert schema[:4] == (None, ("note",), ("ok",), ("size",))
    batch = batch_of_rows(rows, schema, ["a", "b"])
    assert [content.text for content in batch.contents()] == ["a fine day out", ""]
    assert np.isnan(batch.numbers()["size"]).tolist() == [False, True]
    assert len(batch_of_rows([], schema).digests()) == 0


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_arbitrary_input_gives_rows_or_a_clear_error(suffix):
    pieces = [*',,,;\t\n\n\n"" {}[]:#\0é-(', "label", "text", "1", "1,5", "a b c", '{"text":1}\n']
    for seed in range(1500):
        draw = random.Random(seed)
        data = "".join(draw.choices(pieces, k=draw.randrange(30)))
        try:
            Read(data, suffix, labelled=bool(seed % 2))
        except NbError as error:
            assert str(error).count("\n") <= 1


def test_notes_say_what_was_chosen_but_not_what_the_model_fixed():
    table = Read(CSV)
    assert table.notes == "Labels are in column label; text is in column text."
    assert classified(CSV, table.schema).notes == Read(CSV, schema=table.schema).notes == ""
    assert classified(CSV.replace("text", "body"), table.schema).notes == "Text is in column body."


def test_late_json_keys_are_noted(small_chunks):
    records = [{"label": label, "text": text} for label, text in ROWS * 50]
    lines = [json.dumps(record) for record in [*records, records[0] | {"Late_Key": 1}]]
    assert "'Late_Key' come too late" in Read("\n".join(lines), ".jsonl").notes

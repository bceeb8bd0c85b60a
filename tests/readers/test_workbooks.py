"""OpenDocument's and old Excel's workbooks, and Parquet."""

import io
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from test_exports import edited
from test_paperwork import ODF, archive
from test_tables import CSV, ROWS, Read

import nbcli
from nbcli.errors import InputError


def ods(*sheets, repeats=1):
    def row(cells):
        cell = f'<t:table-cell o:value-type="string" t:number-columns-repeated="{repeats}">'
        inner = "".join(f"{cell}<text:p>{text}</text:p></t:table-cell>" for text in cells)
        return f'<t:table-row t:number-rows-repeated="{repeats}">{inner}</t:table-row>'

    body = "".join(
        f'<t:table t:name="S{at}">{"".join(map(row, rows))}</t:table>'
        for at, rows in enumerate(sheets)
    )
    content = (
        f'<o:document-content xmlns:office="{ODF}:office:1.0" xmlns:table="{ODF}:table:1.0" '
        f'xmlns:text="{ODF}:text:1.0"><o:body><o:spreadsheet>{body}</o:spreadsheet></o:body>'
        "</o:document-content>"
    )
    for short, prefix in ("o", "office"), ("t", "table"):  # calamine goes by the prefixes.
        for before in "< /":
            content = content.replace(f"{before}{short}:", f"{before}{prefix}:")
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": mimetype, "META-INF/manifest.xml": "<a/>", "content.xml": content})


def rows_in(path):
    batches = [parcel.open() for parcel in nbcli.read(path, labelled=True).parcels()]
    pairs = (zip(batch.labels, batch.contents(), strict=True) for batch in batches)
    return [(label, content.text) for rows in pairs for label, content in rows]


def test_an_ods_with_a_cover_sheet():
    assert Read(ods([["Read me"]], [("label", "text"), *ROWS]), ".ods").rows == ROWS


def test_a_merged_cell_of_an_ods_fills_its_rows():
    rows = [("text", "label"), ("one two", "MERGED"), ("three four", ""), ("five six", "b")]
    book = ZipFile(io.BytesIO(ods([["Read me"]], rows)))
    members = {name: book.read(name) for name in book.namelist()}
    members["content.xml"] = members["content.xml"].replace(
        b"><text:p>MERGED", b' table:number-rows-spanned="2"><text:p>a'
    )
    assert [label for label, _ in Read(archive(members), ".ods").rows] == ["a", "a", "b"]


def test_an_xls():
    """The file is `CSV`, after `soffice --convert-to xls`."""
    assert rows_in(Path(__file__).with_name("table.xls.gz")) == ROWS


def test_text_and_web_pages_that_are_called_xls(tmp_path):
    (path := tmp_path / "t.xls").write_text(CSV.replace(",", "\t"), "utf-16")
    assert rows_in(path) == ROWS
    path.write_text("<html><table><tr><td>label")
    with pytest.raises(InputError, match=r"t\.xls: not a readable workbook"):
        rows_in(path)


def test_a_small_workbook_of_very_many_cells_is_refused():
    with pytest.raises(InputError, match=r"t: .*too much memory"):
        Read(ods([["again"]], repeats=9000), ".ods")


def test_a_huge_duration_is_a_plain_error():
    def lengthen(sheet):
        sheet["B2"].number_format = "[h]:mm:ss"

    with pytest.raises(InputError, match="t: a cell has a date or a duration that is too large"):
        Read(edited(lengthen, [["label", "time"], ["a", 1e10]]), ".xlsx")


def test_parquet(nb):
    arrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    rows = [
        {"labels": [{"name": label}], "post": {"text": text}, "size": size}
        for (label, text), size in zip(ROWS, (3, None, 8), strict=True)
    ]
    parquet.write_table(arrow.Table.from_pylist(rows), data := io.BytesIO(), row_group_size=2)
    table = Read(data.getvalue(), ".parquet")
    assert table.rows == ROWS and table.numbers("size") == [3, None, 8]
    nb("train", "-", "--label", "labels", stdin=data.getvalue())
    noon = datetime(2024, 1, 2, 12)
    rows = [
        row | {"at": noon, "paris": noon.replace(tzinfo=timezone(timedelta(hours=1)))}
        for row in rows
    ]
    parquet.write_table(arrow.Table.from_pylist(rows), nb.folder / "times.parquet")
    nb("classify", "times.parquet", "-o", "out.xlsx")
    (row,) = openpyxl.load_workbook(nb.folder / "out.xlsx").active["D2:E2"]
    assert row[0].value == noon and row[1].value.startswith("2024-01-02 12:00")
    assert "t.parquet: it is damaged" in nb.refuses("train", nb.write("t.parquet", b"PAR1 cut"))

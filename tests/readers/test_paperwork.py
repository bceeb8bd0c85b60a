"""PDF and word processors' files, which these tests write themselves."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from nbcli.errors import InputError
from nbcli.readers.batches import batch_of
from nbcli.readers.converters.pdf import MAX_PAGES
from nbcli.readers.converters.rtf import MAX_PARAGRAPHS

OOXML = "http://schemas.openxmlformats.org"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


FONTS = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>"


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def pdf_of(objects, trailer=""):
    """PDFium finds the objects without a table of their offsets."""
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF".encode("cp1252")


def pdf(*pages, trailer=""):
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        drawn = "BT /F 9 Tf 9 TL 9 99 Td " + "".join(f"({line})' " for line in page.split("\n"))
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents {len(objects) + 2} 0 R"
            f"/Resources<<{FONTS}>>>>",
            stream(drawn + "ET"),
        ]
    return pdf_of(objects, trailer)


def drawn_pdf(drawn, page="", catalog="", more=(), resources=""):
    """One page, which inherits its size. `more` are the objects from number 5 on."""
    return pdf_of(
        [
            f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
            "<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 595 842]>>",
            f"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<<{FONTS}{resources}>>{page}>>",
            stream(f"BT /F 12 Tf 14 TL 72 820 Td {drawn} ET"),
            *more,
        ]
    )


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(name, text)
    return buffer.getvalue()


def links(*pairs):
    return (
        f'<Relationships xmlns="{OOXML}/package/2006/relationships">'
        + "".join(
            f'<Relationship Id="{kind}" Type="{OOXML}/officeDocument/2006/relationships/{kind}" '
            f'Target="{path}"/>'
            for kind, path in pairs
        )
        + "</Relationships>"
    )


def word_part(root, inner):
    return (
        f'<w:{root} xmlns:w="{OOXML}/wordprocessingml/2006/main" '
        f'xmlns:r="{OOXML}/officeDocument/2006/relationships" '
        f'xmlns:mc="{OOXML}/markup-compatibility/2006">{inner}</w:{root}>'
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def docx(text, more="", **parts):
    body = f"<w:body><w:p>{''.join(map(run, text))}</w:p>{more}</w:body>"
    return archive(
        {
            "_rels/.rels": links(("officeDocument", "word/document.xml")),
            "word/document.xml": word_part("document", body),
            "word/_rels/document.xml.rels": links(*((kind, kind) for kind in parts)),
            **{f"word/{kind}": part for kind, part in parts.items()},
        }
    )


def odt(text, more="", manifest="", others=()):
    return archive(
        {
            **dict(others),
            "mimetype": "application/vnd.oasis.opendocument.text",
            "META-INF/manifest.xml": f'<m:manifest xmlns:m="{ODF}:manifest:1.0">'
            f'<m:file-entry m:full-path="content.xml">{manifest}</m:file-entry></m:manifest>',
            "content.xml": f'<o:document-content xmlns:o="{ODF}:office:1.0" '
            f'xmlns:t="{ODF}:text:1.0"><o:body><o:text><t:p>{text}</t:p>{more}</o:text></o:body>'
            "</o:document-content>",
        }
    )


def rtf(text):
    escaped = "".join(c if c.isascii() else f"\\'{c.encode('cp1252').hex()}" for c in text)
    return rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}{\b %s}\par}" % escaped.encode()


KINDS = [pdf, docx, odt, rtf]
LOCKED_PDF = pdf(
    "secret",
    trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>",
)


def words(data):
    return batch_of([data]).contents()[0].text.split()


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_its_text(kind):
    assert batch_of([kind("Café bill: £5 *due*")]).contents() == [("Café bill: £5 *due*", ())]


def test_pages_tables_lists_and_notes_are_read():
    assert words(b"\r\n" + pdf("one", "", "in-\nvoice")) == ["one", "invoice"]
    cell = "<w:tc><w:p><w:r><w:t>two</w:t><w:br/><w:t>three</w:t></w:r></w:p></w:tc>"
    assert words(docx("one", f"<w:tbl><w:tr>{cell}</w:tr></w:tbl>")) == ["one", "two", "three"]
    note = '<t:note t:id="a" t:note-class="footnote"><t:note-body><t:p>three</t:p></t:note-body>'
    listed = "<t:list><t:list-item><t:p>two</t:p></t:list-item></t:list>"
    assert words(odt(f"one{note}</t:note>", listed)) == ["one", "three", "two"]


@pytest.mark.parametrize(
    "before",
    [
        b"Printing page 1\n",
        bytes(128),
        b"HTTP/1.1 200 OK\r\nServer: x\r\n\r\n",
        b"<b>Oops</b> " * 300,
    ],
    ids=range(4),
)
def test_bytes_before_a_pdf_are_passed_over(before):
    assert words(before + pdf("amount due")) == ["amount", "due"]


def test_a_pdf_that_was_saved_with_its_mime_header():
    data = b"MIME-Version: 1.0\r\nContent-Type: application/pdf\r\n\r\n" + pdf("amount due")
    assert batch_of([data], sources=["a.pdf"]).contents()[0].text == "amount due"


def test_a_text_or_a_message_that_holds_a_pdf_is_not_one():
    assert words(b"It starts\n%PDF-1.4\n1 0 obj\nand fails")[-1] == "fails"
    assert words(b"Subject: hello\n\n" + pdf("amount due"))[0] == "hello"


def spaced(text, gap):
    return "[" + f" -{gap} ".join(f"({letter})" for letter in text) + "] TJ"


LINES = "(first line) Tj T* (sec) Tj (ond) Tj 99 0 Td (far) Tj"


@pytest.mark.parametrize(
    ("drawn", "page", "expected"),
    [
        *((spaced("pay a fine", gap), "", "pay a fine") for gap in (50, 200, 300)),
        (spaced("123", 2000), "", "1 2 3"),
        ("(a b c d) Tj", "", "a b c d"),
        ("[(sum)-300(due)" + "-500(.)" * 5 + "-500(9)] TJ", "", "sum due . . . . . 9"),
        ("[(pr)-111(´)444(evue gar)-83(¸)416(con)] TJ", "", "prévue garçon"),
        ("(R) Tj 11 3 Td (´) Tj -2.3 -3 Td (EGIE) Tj", "", "RÉGIE"),
        ("(it´s `a`) Tj", "", "it´s `a`"),
        ("(seen) Tj 0 900 Td (unseen) Tj", "", "seen"),
        *(
            (f"{matrix} 300 400 Tm {LINES}", f"/Rotate {angle}", "first line second far")
            for matrix in ("1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0")
            for angle in (0, 90, 180)
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_pdf_gives_the_words_that_are_seen(drawn, page, expected):
    assert words(drawn_pdf(drawn, page)) == expected.split()


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("Widget/T(a)/FT/Tx/V(filled)", ["filled"]),
        ("Widget/T(a)/FT/Tx/V(filled)/AP<</N 6 0 R>>", ["filled"]),
        ("Widget/T(a)/FT/Tx/V(hidden)/F 2", []),
        ("FreeText/Contents(typed)", ["typed"]),
        ("FreeText/Contents(drawn)/AP<</N 6 0 R>>", ["drawn"]),
        ("Stamp/AP<</N 6 0 R>>", ["drawn"]),
        ("Text/Contents(folded away)", []),
    ],
)
def test_a_pdf_gives_what_was_filled_in_or_typed_on(annotation, expected):
    more = [
        f"<</Type/Annot/Subtype/{annotation}/Rect[99 695 299 715]/DA(/F 10 Tf 0 g)>>",
        stream("BT /F 9 Tf (drawn) Tj ET", f"/Subtype/Form/BBox[0 0 200 20]/Resources<<{FONTS}>>"),
    ]
    form = f"/AcroForm<</Fields[5 0 R]/DR<<{FONTS}>>/NeedAppearances true>>"
    assert words(drawn_pdf("(Name) Tj", "/Annots[5 0 R]", form, more)) == ["Name", *expected]


def test_a_docx_gives_what_is_printed():
    box = f"<w:txbxContent><w:p>{run('box')}</w:p></w:txbxContent>"
    more = (
        f"<w:sdt><w:sdtContent><w:p>{run('control')}</w:p></w:sdtContent></w:sdt>"
        f"<w:p><w:del>{run('deleted')}</w:del><w:moveFrom>{run('moved')}</w:moveFrom>"
        f"{run('hidden', '<w:vanish/>')}<w:smartTag>{run('e')}</w:smartTag>"
        f"<w:r><w:noBreakHyphen/><w:instrText>CODE</w:instrText></w:r><w:ins>{run('mail')}</w:ins>"
        f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
        "</mc:AlternateContent></w:p>"
    )
    parts = {kind: word_part("hdr", f"<w:p>{run(kind)}</w:p>") for kind in ("footer", "header")}
    found = words(docx("body", more, comments=parts["header"] + " ", **parts))
    assert found == ["header", "body", "control", "e-mail", "box", "footer"]


def test_text_that_a_style_hides_is_not_printed():
    styles = (
        '<w:style w:styleId="Key"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Heir"><w:basedOn w:val="Key"/></w:style>'
        '<w:style w:styleId="Open"><w:basedOn w:val="Key"/><w:rPr><w:vanish w:val="0"/></w:rPr>'
        "</w:style>"
    )
    styled = (run(f"{name} ", f'<w:rStyle w:val="{name}"/>') for name in ("Key", "Heir", "Open"))
    shown = run("shown", '<w:vanish w:val="0"/>')
    more = f'<w:p>{"".join(styled)}</w:p><w:p><w:pPr><w:pStyle w:val="Key"/></w:pPr>'
    more += f"{run('hidden')}{shown}</w:p>"
    assert words(docx("", more, styles=word_part("styles", styles))) == ["Open", "shown"]

    styles = (
        f'<office:document-styles xmlns:office="{ODF}:office:1.0" xmlns:style="{ODF}:style:1.0" '
        f'xmlns:t="{ODF}:text:1.0"><office:styles><style:style style:name="Open"/>'
        '<style:style style:name="Key"><style:text-properties t:display="none"/></style:style>'
        "</office:styles><office:automatic-styles>"
        '<style:style style:name="Heir" style:parent-style-name="Key"/>'
        "</office:automatic-styles></office:document-styles>"
    )
    spans = (f'<t:span t:style-name="{name}">{name}</t:span>' for name in ("Key", "Heir", "Open"))
    assert words(odt("".join(spans), others={"styles.xml": styles})) == ["Open"]


def test_a_long_rtf_file_loses_no_word():
    lines = (rf"\u1076\'3f\u1072?{number}\par " for number in range(3000))
    assert words(rf"{{\rtf1 {''.join(lines)}}}".encode()) == [f"да{n}" for n in range(3000)]


def test_a_drop_down_field_gives_what_was_chosen():
    entries = '<w:result w:val="1"/><w:listEntry w:val="cash"/><w:listEntry w:val="card"/>'
    field = f"<w:fldChar><w:ffData><w:ddList>{entries}</w:ddList></w:ffData></w:fldChar>"
    assert words(docx("by", f"<w:p><w:r>{field}</w:r></w:p>")) == ["by", "card"]


def repeated_cells(times):
    row = f'<b:table-row xmlns:b="{ODF}:table:1.0" b:number-rows-repeated="{times}">'
    cell = f'<b:table-cell b:number-columns-repeated="{times}"><t:p>again</t:p></b:table-cell>'
    return odt("", f"{row}{cell}</b:table-row>")


def test_an_odt_gives_a_repeated_cell_each_time():
    assert words(repeated_cells(2)) == ["again"] * 4


@pytest.mark.parametrize(
    "chunk",
    [
        "<html><p>caf&eacute;</p><p>bill",
        "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\n"
        "Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        "<p>caf=C3=A9 bill\n--b--\n",
        "<b>café</b> bill",
        "café bill",
        rtf("café bill"),
        docx("café bill"),
    ],
    ids=range(6),
)
def test_a_docx_gives_the_files_that_are_part_of_it(chunk):
    assert words(docx("", '<w:altChunk r:id="aFChunk"/>', aFChunk=chunk)) == ["café", "bill"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"{\header top}a{\deleted b}\v c\v0 d\deleted e\plain f", "top adf"),
        (r"e\_mail hy\-phen{\*\unknown x}\~{\field{\*\fldinst X}{\fldrslt y}}", "e-mail hyphen y"),
        (r"\f1\'c4\'e0 {\f2\'83\\\'93\'fa} \'ed\'e5\'f2", "Да ソ日 нет"),
        (r"\u233\'3ft\uc0\u233  \u-10179\u-8704 ", "été 😀"),
        (r"a{\pict\bin3 }}\}b \{c\}", "ab {c}"),
        (r"\mac caf\'8e", "café"),
        (r"a{\*\x {y\}}z\\}b{\info\}{}}c \\u65 =41", r"abc \u65 =41"),
    ],
)
def test_an_rtf_file_gives_what_is_printed(source, expected):
    fonts = r"{\fonttbl{\f1\fcharset204 A;}{\f2\fcharset128 B;}}"
    assert words(rf"{{\rtf1{fonts}{source}}}".encode()) == expected.split()


LETTER = f"""<?xml version="1.0"?>
<office:document xmlns:office="{ODF}:office:1.0" xmlns:t="{ODF}:text:1.0" xmlns:s="{ODF}:style:1.0"
 xmlns:dc="http://purl.org/dc/elements/1.1/"
 office:mimetype="application/vnd.oasis.opendocument.text">
<office:automatic-styles><s:page-layout s:name="L"/>
<s:style s:name="H" s:family="text"><s:text-properties t:display="none"/></s:style>
</office:automatic-styles><office:master-styles>
<s:master-page s:name="Standard" s:page-layout-name="L"><s:header><t:p>top</t:p></s:header>
<s:footer><t:p>foot</t:p></s:footer></s:master-page></office:master-styles>
<office:body><office:text><t:tracked-changes><t:changed-region t:id="c"><t:deletion>
<office:change-info><dc:creator>Ann</dc:creator><dc:date>2020-01-01T00:00:00</dc:date>
</office:change-info><t:p>deleted</t:p></t:deletion></t:changed-region></t:tracked-changes>
<t:p>kept <t:change t:change-id="c"/>e\u2011mail<t:tab/>Привіт
<t:span t:style-name="H">hidden</t:span>
<office:annotation><t:p>comment</t:p></office:annotation></t:p></office:text></office:body>
</office:document>""".encode()
PRINTED = ["e-mail", "foot", "kept", "top", "Привіт"]


def test_flat_opendocument_gives_what_is_printed():
    assert sorted(words(LETTER)) == PRINTED


def test_a_doc_gives_what_is_printed():
    """The file is `LETTER`, after `soffice --convert-to doc`."""
    assert sorted(words(Path(__file__).with_name("letter.doc.gz").read_bytes())) == PRINTED


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("a.pdf", b"%PDF-1.7\ncut short", "damaged"),
        ("a.docx", docx("text")[:-40], "damaged"),
        ("a.odt", odt("text")[:-40], "damaged"),
        ("a.rtf", rtf("text")[:30], "damaged"),
        ("a.rtf", rtf("one}\\par{two three")[:-9], "damaged"),
        ("a.pdf", bytes(512) + pdf("text")[512:], "damaged"),
        ("a.pdf", LOCKED_PDF, "encrypted"),
        ("a.odt", odt("text", manifest="<m:encryption-data/>"), "encrypted"),
        ("a.pdf", pdf(*[""] * (MAX_PAGES + 1)), "pages"),
        ("a.rtf", rb"{\rtf1 %s}" % (rb"\par" * (MAX_PARAGRAPHS + 1)), "paragraphs"),
        ("a.odt", odt("<t:span>" * 9000 + "</t:span>" * 9000), "too much memory"),
        ("a.odt", repeated_cells(50_000), "too much memory"),
        ("a.pdf", pdf(""), "no text"),
        ("a.zip", archive({"a.txt": "text"}), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(name, data, why):
    with pytest.raises(InputError, match=f"{name}: .*{why}"):
        batch_of([data], sources=[name])


def test_paperwork_is_learned_and_filed(nb):
    texts = {"bills": "invoice amount due", "letters": "dear aunt thank you"}
    for label, text in texts.items():
        for kind in KINDS:
            nb.write(f"documents/{label}/a.{kind.__name__}", kind(f"{text} {kind.__name__}"))
            nb.write(f"scans/{label}.{kind.__name__}", kind(text))
    for folder in ("documents/bills", "scans"):
        nb.write(f"{folder}/locked.pdf", LOCKED_PDF)
        nb.write(f"{folder}/picture.pdf", pdf(""))

    said = nb("train", "documents", status=2).err
    assert "documents/bills/locked.pdf: it is encrypted" in said
    assert "Skipped documents/bills/picture.pdf, which has no text" in said
    assert [held["documents"] for held in nb.model()["classes"].values()] == [4, 4]

    said = nb("sort", "scans", "--to", "bills=bills", "--to", "letters=letters", status=2).err
    assert "scans/locked.pdf: it is encrypted" in said
    for label in texts:
        assert len(list((nb.folder / label).glob(f"{label}.*"))) == 4
    assert {"locked.pdf", "picture.pdf"} <= set(os.listdir(nb.folder / "scans"))


def test_the_libraries_load_only_when_needed():
    program = (
        "import sys; from nbcli.readers.batches import batch_of;"
        "batch_of([b'text', b'Subject: a']).contents();"
        "print(*{'olefile', 'pypdfium2', 'lz4'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()

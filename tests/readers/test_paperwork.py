"""PDF and word processors' files, which these tests write themselves."""

import io
import os
import subprocess
import sys
import zipfile

import pytest

from nbcli.errors import InputError
from nbcli.readers.batches import batch_of
from nbcli.readers.pdf import MAX_PAGES

OOXML = "http://schemas.openxmlformats.org"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


def pdf(*pages, trailer=""):
    """PDFium finds the objects without a table of their offsets."""
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    for page in pages:
        drawn = "BT /F 9 Tf 9 TL 9 99 Td " + "".join(f"({line})' " for line in page.split("\n"))
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<</F{font}>>>>>>",
            f"<</Length {len(drawn) + 2}>>stream\n{drawn}ET\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF".encode("cp1252")


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(name, text)
    return buffer.getvalue()


def docx(text, more=""):
    runs = "".join(f'<w:r><w:t xml:space="preserve">{part}</w:t></w:r>' for part in text)
    return archive(
        {
            "_rels/.rels": f'<Relationships xmlns="{OOXML}/package/2006/relationships">'
            f'<Relationship Id="a" Type="{OOXML}/officeDocument/2006/relationships/officeDocument"'
            ' Target="word/document.xml"/></Relationships>',
            "word/document.xml": f'<w:document xmlns:w="{OOXML}/wordprocessingml/2006/main">'
            f"<w:body><w:p>{runs}</w:p>{more}</w:body></w:document>",
        }
    )


def odt(text, more="", manifest=""):
    return archive(
        {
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
    assert words(odt(f"one{note}</t:note>", listed)) == ["one", "two", "three"]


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
        ("a.odt", odt("<t:span>" * 9000 + "</t:span>" * 9000), "too much"),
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
        "print(*{'anydoc', 'pypdfium2'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()

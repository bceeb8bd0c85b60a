"""The text of a docx or odt file, as it is printed."""

from __future__ import annotations

import io
import posixpath
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from math import prod
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from nbcli.readers.sniffing import Html, content_of, converter_for, from_bytes
from nbcli.readers.streams import ENCRYPTED, ConversionError

# Elements go by their names alone, since the strict form of docx has other namespaces.
_DOCX_PARTS = ("header", "officeDocument", "diagramData", "footnotes", "endnotes", "footer")
_DOCX_UNPRINTED = frozenset(("del", "moveFrom", "Fallback", "pPr", "rPr", "rt"))
_DOCX_SIGNS = {"noBreakHyphen": "-", "tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "p": "\n"}
_ODT_UNPRINTED = frozenset(
    ("tracked-changes", "annotation", "note-citation", "ruby-text", "binary-data", "script")
)
_ODT_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n", "p": "\n", "h": "\n"}
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:"
_DISPLAY = f"{_ODF}text:1.0}}display"


def parts_of(source: str, data: bytes) -> Iterator[str]:
    """The whole text, with its headers and footers."""
    if not data.startswith(b"PK"):  # flat OpenDocument
        yield _odt(fromstring(data))
        return
    archive = ZipFile(io.BytesIO(data))
    names = archive.namelist()
    if "content.xml" not in names:
        yield _docx(archive, source)
    elif "META-INF/manifest.xml" in names and b"encryption-data" in archive.read(
        "META-INF/manifest.xml"
    ):
        raise ConversionError(source, ENCRYPTED)
    else:
        whole = Element("document")
        for name in filter(names.__contains__, ("styles.xml", "content.xml")):
            part = archive.read(name)
            if b'display="none"' not in part:  # Parsing the styles would take most of the time.
                part = re.sub(rb"(?s)<office:styles>.*</office:styles>", b"", part, count=1)
            whole.extend(fromstring(part))
        yield _odt(whole)


def _docx(archive: ZipFile, source: str) -> str:
    def text(node: Element, links: Mapping[str, tuple[str, str]]) -> str:
        name = node.tag.rpartition("}")[2]
        if name == "t":
            return node.text or ""
        if name in _DOCX_UNPRINTED or (name == "r" and _is_hidden(node)):
            return ""
        if name == "ddList":  # a drop-down field of an older form
            chosen = int(next(iter(_values(node, "result") or _values(node, "default")), 0))
            return "".join(_values(node, "listEntry")[chosen : chosen + 1])
        if name == "altChunk":  # a whole file of another kind, such as HTML
            link = next(value for key, value in node.items() if key.endswith("}id"))
            return f"\n{_embedded(archive, links[link][1], source)}\n"
        inner, sign = "".join([text(child, links) for child in node]), _DOCX_SIGNS.get(name, "")
        return sign + inner + sign if inner else sign

    (main,) = (link for link in _links(archive, "").values() if link[0] == "officeDocument")
    parts, texts = [main, *_links(archive, main[1]).values()], []
    for path in (path for wanted in _DOCX_PARTS for kind, path in parts if kind == wanted):
        if path == main[1] or path in archive.NameToInfo:
            root = fromstring(archive.read(path))
            if path == main[1] and not root.tag.endswith("}document"):
                raise ValueError("a workbook or slides")
            texts.append(text(root, _links(archive, path)))
    # Each section may have its own copy of a letterhead.
    return "".join(dict.fromkeys(texts))


def _links(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """The kind and the path of each part that this one refers to, by its id."""
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    return {
        link.get("Id", ""): (
            posixpath.basename(link.get("Type", "")),
            posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", ""))))[1:],
        )
        for link in (fromstring(archive.read(listing)) if listing in archive.NameToInfo else ())
    }


def _values(node: Element, name: str) -> list[str]:
    return [value for child in node.iterfind(f"{{*}}{name}") for value in child.attrib.values()]


def _is_hidden(run: Element) -> bool:
    return any(
        mark.tag.endswith("}vanish") and {"0", "false", "off"}.isdisjoint(mark.attrib.values())
        for properties in run[:1]
        for mark in properties
    )


def _embedded(archive: ZipFile, path: str, source: str) -> str:
    data = archive.read(path)
    if module := converter_for(data, source):
        return "\n".join(import_module(module).parts_of(source, data))
    document = from_bytes(data, path)
    is_fragment = isinstance(document, str) and not path.endswith(".txt") and "</" in document
    return content_of(Html(str(document)) if is_fragment else document).text


def _odt(root: Element) -> str:
    hidden = {
        style.get(f"{_ODF}style:1.0}}name", "")
        for style in root.iter(f"{_ODF}style:1.0}}style")
        if any(traits.get(_DISPLAY) == "none" for traits in style)
    }

    def text(node: Element) -> str:
        space, _, name = node.tag.rpartition("}")
        if (
            name in _ODT_UNPRINTED
            or name.endswith("-source")  # how an index is made
            or "svg" in space  # what a picture shows
            or node.get(f"{_ODF}text:1.0}}style-name") in hidden
            or node.get(_DISPLAY) == "none"
            or node.get(f"{_ODF}style:1.0}}display") == "false"
        ):
            return ""
        inner = (node.text or "") + "".join([text(child) + (child.tail or "") for child in node])
        sign = _ODT_SIGNS.get(name, "")
        repeats = [int(value) for key, value in node.items() if key.endswith("-repeated")]
        return (sign + inner + sign) * prod(repeats) if inner.strip() else sign or inner

    (body,) = root.iterfind("{*}body/{*}text")
    margins = sorted(root.iterfind("{*}master-styles/{*}master-page/*"), key=lambda n: n.tag)
    headers = [node for node in margins if "}header" in node.tag]
    return "".join(dict.fromkeys(map(text, [*headers, body, *margins])))

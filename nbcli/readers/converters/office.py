"""The text of a docx or odt file, as it is printed."""

from __future__ import annotations

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from nbcli.readers.sniffing import Html, content_of, converter_for, from_bytes
from nbcli.readers.streams import ENCRYPTED, ConversionError

# Elements go by their names alone, since the strict form of docx has other namespaces.
_DOCX_PARTS = ("header", "officeDocument", "diagramData", "footnotes", "endnotes", "footer")
_DOCX_UNPRINTED = frozenset(("del", "moveFrom", "Fallback", "pPr", "rPr", "tcPr", "rt"))
_DOCX_SIGNS = {"noBreakHyphen": "-", "sym": " ", "tab": "\t", "ptab": "\t"}
_DOCX_SIGNS |= dict.fromkeys(("br", "cr", "p"), "\n")
_BASED_ON = re.compile(r':basedOn \w+:val="([^"]*)')
_VANISH, _OFF = re.compile(r':vanish\b(?: \w+:val="(\w+))?'), frozenset(("0", "false", "off"))
_ODT_UNPRINTED = frozenset(
    ("tracked-changes", "annotation", "note-citation", "ruby-text", "binary-data", "script")
)
_ODT_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n", "p": "\n", "h": "\n"}
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:"
_STYLE, _DISPLAY = f"{_ODF}style:1.0}}", f"{_ODF}text:1.0}}display"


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
            whole.extend(fromstring(_with_hiding_styles(archive.read(name))))
        yield _odt(whole)


def _with_hiding_styles(part: bytes) -> bytes:
    """The part without its other named styles, which would take most of the time to parse."""
    before, _, rest = part.partition(b"<office:styles>")
    styles, end, after = rest.rpartition(b"</office:styles>")
    hiding = [
        style[style.rfind(b"<style:style ") :] + b"</style:style>"
        for style in styles.split(b"</style:style>")[:-1]
        if b'display="none"' in style
    ]
    return b"".join([before, *hiding, after]) if end else part


@cache
def _name(tag: str) -> str:
    return tag.rpartition("}")[2]


def _docx(archive: ZipFile, source: str) -> str:
    def text(node: Element, is_hidden: bool) -> str:
        name = _name(node.tag)
        if name == "t":
            return node.text or ""
        if name in _DOCX_UNPRINTED:
            return ""
        if name in ("p", "r") and len(node) and may_hide:
            is_hidden = _is_hidden(node[0], hiding, is_hidden and name == "r")
            if is_hidden and name == "r":
                return ""
        if name == "ddList":  # a drop-down field of an older form
            chosen = int(next(iter(_values(node, "result") or _values(node, "default")), 0))
            return "".join(_values(node, "listEntry")[chosen : chosen + 1])
        if name == "altChunk":  # a whole file of another kind, such as HTML
            link = next(value for key, value in node.items() if key.endswith("}id"))
            return f"\n{_embedded(archive, links[link][1], source)}\n"
        inner, sign = "".join([text(child, is_hidden) for child in node]), _DOCX_SIGNS.get(name, "")
        return sign + inner + sign if inner else sign

    (main,) = (link for link in _links(archive, "").values() if link[0] == "officeDocument")
    parts, texts = [main, *_links(archive, main[1]).values()], []
    styles = [path for kind, path in parts if kind == "styles" and path in archive.NameToInfo]
    hiding = _hiding_styles(archive.read(styles[0])) if styles else set()
    for path in (path for wanted in _DOCX_PARTS for kind, path in parts if kind == wanted):
        if path == main[1] or path in archive.NameToInfo:
            root, links = fromstring(part := archive.read(path)), _links(archive, path)
            may_hide = hiding or b"vanish" in part
            if path == main[1] and not root.tag.endswith("}document"):
                raise ValueError("a workbook or slides")
            texts.append(text(root, False))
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


def _hiding_styles(part: bytes) -> set[str]:
    """The ids of the styles that hide text. Parsing them all would take most of the time."""
    hiding: set[str] = set()
    for style in part.decode(errors="replace").split(":style>") if b"vanish" in part else ():
        inherits = (base := _BASED_ON.search(style)) and base[1] in hiding
        if vanish[1] not in _OFF if (vanish := _VANISH.search(style)) else inherits:
            hiding.update(re.findall(r':styleId="([^"]*)', style)[-1:])
    return hiding


def _is_hidden(properties: Iterable[Element], hiding: set[str], is_hidden: bool) -> bool:
    """The last word counts: that of the paragraph, of a style, or of the properties themselves."""
    for mark in properties:
        if (name := _name(mark.tag)) == "vanish":
            is_hidden = _OFF.isdisjoint(mark.attrib.values())
        elif name in ("pStyle", "rStyle") and hiding.intersection(mark.attrib.values()):
            is_hidden = not is_hidden  # Hiding twice shows.
    return is_hidden


def _embedded(archive: ZipFile, path: str, source: str) -> str:
    data = archive.read(path)
    if module := converter_for(data, source):
        return "\n".join(import_module(module).parts_of(source, data))
    document = from_bytes(data, path)
    is_fragment = isinstance(document, str) and not path.endswith(".txt") and "</" in document
    return content_of(Html(str(document)) if is_fragment else document).text


def _odt(root: Element) -> str:
    hiding: set[str | None] = set()
    for style in root.iter(f"{_STYLE}style"):
        shown = [traits.get(_DISPLAY) for traits in style if _DISPLAY in traits.attrib]
        if "none" in shown or (not shown and style.get(f"{_STYLE}parent-style-name") in hiding):
            hiding.add(style.get(f"{_STYLE}name", ""))
    unprinted = {(_DISPLAY, "none"), (f"{_STYLE}display", "false")}
    unprinted |= {(f"{_ODF}text:1.0}}style-name", name) for name in hiding if name}

    def text(node: Element) -> str:
        sign, attributes = _odt_sign(node.tag), node.items()
        if sign is None or not unprinted.isdisjoint(attributes):
            return ""
        inner = node.text or ""
        if len(node):
            inner += "".join([text(child) + (child.tail or "") for child in node])
        if not inner.strip():
            return sign or inner
        inner = sign + inner + sign
        for key, value in attributes:
            inner *= int(value) if key.endswith("-repeated") else 1
        return inner

    (body,) = root.iterfind("{*}body/{*}text")
    margins = sorted(root.iterfind("{*}master-styles/{*}master-page/*"), key=lambda n: n.tag)
    headers = [node for node in margins if "}header" in node.tag]
    return "".join(dict.fromkeys(map(text, [*headers, body, *margins])))


@cache
def _odt_sign(tag: str) -> str | None:
    """What parts the element from its neighbours, or None if it is not printed."""
    name = _name(tag)
    # A source says how an index is made, and SVG what a picture shows.
    if name in _ODT_UNPRINTED or name.endswith("-source") or "svg" in tag:
        return None
    return _ODT_SIGNS.get(name, "")

"""The text that a browser would show for some HTML, with its tags and the hosts it links to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from nbcli.documents import MAX_FIELD_CHARACTERS
from nbcli.readers.hidden import HidingRules
from nbcli.readers.links import with_true_links

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

# These tags part words; others, such as <b>, may stand in the middle of one. The first few are
# empty, or followed by one of their kind, so a break before them is enough.
_BREAK_TAGS = frozenset(("td", "th", "br", "hr", "img", "input"))
_BLOCK_TAGS = frozenset(
    """
    p div li h1 h2 h3 h4 h5 h6 table ol ul dl dd dt center blockquote pre title option button
    textarea form caption section article header footer nav aside main address figure figcaption
    legend summary
    """.split()  # noqa: SIM905
)
_UNSHOWN_TAGS = frozenset(("script", "style", "template", "iframe", "noembed", "noframes", "title"))
# Links are searched as one text, each after a NUL, which parsed HTML never holds.
_HOST = r"\0\s*(?:[a-zA-Z]+:)?//(?:[^/?#@\0]*@)?([\w.%-]+)"

# Three things take the parser quadratic time, and it cannot be stopped once it has begun.
# One is deep nesting, so a long page goes in pieces.
_TAGS_A_PIECE = 3000
# Another is a tag with many attributes. If it has over 32, or a huge one, they are made a comment.
_VALUE = rb""""[^"]{0,4000}+"|'[^']{0,4000}+'|(?!["'])[^\s<>]{0,4000}+(?=[\s>])"""
_ATTRIBUTE = rb"[\s/]*+[^\s/<>][^\s/<>=]*+(?:\s*+=\s*+(?>%s)|(?!\s*+=))" % _VALUE
_REST_OF_TAG = rb'(?>(?> [a-z-]++="[^"]{0,4000}+"|%s){0,32})[\s/]*+>' % _ATTRIBUTE
_CROWDED = rb"/?+[a-zA-Z][^\s/<>]*+(?!>|%s)" % _REST_OF_TAG
# Gives the name of each start tag, and an empty name for a tag that is crowded.
_START_TAG = rb"<(?:([a-zA-Z][a-zA-Z0-9]{0,19}+)(?=>|(?=[\s/])%s)|(?=%s))" % (
    _REST_OF_TAG,
    _CROWDED,
)
# The last is these tags, which it copies into each later block if they are left open, and <html>
# and <body>, which it merges. Where that could cost too much, they are made empty elements.
_COPIED = "b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_COSTLY_TAGS = frozenset((*_COPIED.split("|"), "html", "body"))
_COSTLY_TAG = rb"(?i)<(?:html|body|(a|%s)(?!%s[^<]*+</\1>))(?=[\s/>])"
_MOST_COPIED_BYTES = 200_000_000


class Rendering(NamedTuple):
    text: str
    # In order of appearance.
    tags: Sequence[str] = ()
    hosts: Sequence[str] = ()


def render(html: str, shows_title: bool = False) -> Rendering:
    """Read a page or a part of one: `render("<p>fr<b>ee</b><p>gift").text` has two words."""
    tags: dict[str, None] = {}
    links: dict[str | None, None] = {}
    rules, texts = HidingRules(), []
    for piece, count in _pieces(html):
        if b"" in (found := re.findall(_START_TAG, piece)):
            piece = re.sub(b"<" + _CROWDED, rb"\g<0>><?", piece)
            found = re.findall(_START_TAG, piece)
        names = b" ".join(found).lower().decode().split()
        tags |= dict.fromkeys(names)
        tree = _parse(piece, count, names)
        for node in tree.css("[href],[src]"):
            attributes = node.attrs
            links[attributes.get("href") or attributes.get("src")] = None
        for node in tree.tags("style"):
            rules.add_sheet(node)
        tree.strip_tags([*_UNSHOWN_TAGS.intersection(names).difference(["title"] * shows_title)])
        rules.remove_hidden(tree)
        for node in tree.css("bdo[dir=rtl i]") if "bdo" in tags else ():
            node.insert_before("\u202e")  # The tokenizer turns what follows this around.
            node.insert_after("\u202c")
        # A stray </p> or </br> makes an element too.
        for name in (_BREAK_TAGS | _BLOCK_TAGS).intersection((*names, "p", "br")):
            for node in tree.tags(name):
                node.insert_before(b"\n")
                if name in _BLOCK_TAGS:
                    node.insert_after(b"\n")
        texts.append(tree.text())
    hosts = re.findall(_HOST, with_true_links(" \0".join(("", *filter(None, links)))))
    return Rendering(with_true_links("".join(texts).strip()), list(tags), [*map(str.lower, hosts)])


def markup_fields(renderings: Sequence[Rendering]) -> list[tuple[str, str]]:
    """The distinct tag names and link hosts of a document's HTML, which may be in several parts."""
    tags = dict.fromkeys(tag for rendering in renderings for tag in rendering.tags)
    hosts = dict.fromkeys(host for rendering in renderings for host in rendering.hosts)
    found = (("<tag>", tags), ("<link>", hosts))
    return [(name, " ".join(values)[:MAX_FIELD_CHARACTERS]) for name, values in found if values]


def _pieces(html: str) -> Iterator[tuple[bytes, int]]:
    """Each with its number of tags."""
    # The patterns take a vertical tab for white space, and the parser does not.
    data = html.encode(errors="replace").replace(b"\v", b" ")
    if (count := data.count(b"<")) <= _TAGS_A_PIECE:
        yield data, count
        return
    # The parser ignores a cell or an end tag whose element began in an earlier piece.
    blocks = "|".join(_BREAK_TAGS | _BLOCK_TAGS).encode()
    data = re.sub(rb"(?i)<(?=/?(?:%s)[\s/>])" % blocks, b"\n<", data)
    # Where it can, a piece ends between words.
    tags = rb"(?:<[^<]*+){%d,%d}"
    whole, rest = tags % (_TAGS_A_PIECE // 2, _TAGS_A_PIECE), tags % (1, _TAGS_A_PIECE)
    for piece in re.finditer(rb"[^<]*+(?:%s(?<=\s)|%s)" % (whole, rest), data):
        yield piece[0], piece[0].count(b"<")


def _parse(html: bytes, tags: int, names: list[str]) -> LexborHTMLParser:
    from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

    # Only one <a> is open at a time.
    costly = 1 + sum(map(_COSTLY_TAGS.__contains__, names))
    if tags * costly > len(html) or tags * len(html) > _MOST_COPIED_BYTES:
        html = re.sub(_COSTLY_TAG % (_COPIED.encode(), _REST_OF_TAG), b"<wbr", html)
    # The tag keeps white space at the start, which may be all that parts two pieces' words.
    return LexborHTMLParser(b"<body>" + html, options=LexborDocumentOptions.WO_EVENTS)

"""The text that a browser would show for some HTML, with its tags and the hosts it links to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from nbcli.documents import MAX_FIELD_CHARACTERS
from nbcli.readers.links import hosts_of, with_true_links
from nbcli.readers.styles import STYLED, Styles

# These tags part words; others, such as <b>, may stand in the middle of one.
_BLOCK_TAGS = frozenset(
    """
    td th tr p br div li h1 h2 h3 h4 h5 h6 hr table ol ul dl dd dt center blockquote pre img title
    body option button input textarea form caption section article header footer nav aside main
    address figure figcaption legend summary
    """.split()  # noqa: SIM905
)
_TAG_START = re.compile(r"<(/?[a-zA-Z][a-zA-Z0-9]{0,19}+)(?=[\s/>])")
_UNSHOWN_TAGS = frozenset(("script", "style", "template", "iframe", "noembed", "noframes", "title"))
# HTML parsing takes time quadratic in the depth of nesting, so long pages go in pieces.
_TAGS_A_PIECE = 3000


class Rendering(NamedTuple):
    text: str
    # In order of appearance.
    tags: list[str]
    hosts: list[str]


def render(html: str, shows_title: bool = False) -> Rendering:
    tags: dict[str, None] = {}
    links: dict[str, None] = {}
    styles, texts = Styles(), []
    for piece in _pieces(html):
        cuts = _TAG_START.split(piece)
        starts = dict.fromkeys(cuts[1::2], "")
        for name in starts:
            starts[name] = f"\n<{name}" if name.lower().strip("/") in _BLOCK_TAGS else f"<{name}"
        cuts[1::2] = map(starts.__getitem__, cuts[1::2])
        tags |= {name.lower(): None for name in starts if name[0] != "/"}
        unshown = _UNSHOWN_TAGS.intersection(tags).difference(["title"] * shows_title)
        # The tag keeps white space at the start, which may be all that parts two pieces' words.
        tree = LexborHTMLParser("<body>" + "".join(cuts))
        # Each search goes through the whole tree, so one finds all that matters.
        for node in tree.css(",".join(("[href],[src]", STYLED, *unshown))):
            attributes = node.attributes
            if link := attributes.get("href") or attributes.get("src"):
                links[link] = None
            styles.note(node, attributes)
            if unshown and node.tag in unshown:
                if node.tag == "style" and attributes.get("media") != "print":
                    styles.add_sheet(node.text())
                node.decompose(recursive=False)
        styles.remove_unseen(tree, len(cuts) // 2)
        texts.append(tree.body.text() if tree.body else "")
    return Rendering(with_true_links("".join(texts).strip()), list(tags), hosts_of(links))


def markup_fields(renderings: Sequence[Rendering]) -> list[tuple[str, str]]:
    """The distinct tag names and link hosts of a document's HTML, which may be in several parts."""
    tags = dict.fromkeys(tag for rendering in renderings for tag in rendering.tags)
    hosts = dict.fromkeys(host for rendering in renderings for host in rendering.hosts)
    found = (("<tag>", tags), ("<link>", hosts))
    return [(name, " ".join(values)[:MAX_FIELD_CHARACTERS]) for name, values in found if values]


def _pieces(html: str) -> Iterator[str]:
    if html.count("<") <= _TAGS_A_PIECE:
        yield html
    else:
        for piece in re.finditer(rf"[^<]*+(?:<[^<]*+){{1,{_TAGS_A_PIECE}}}", html):
            yield piece[0]

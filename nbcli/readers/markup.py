"""The text that a browser would show for some HTML, with its tags and the hosts it links to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser

from nbcli.documents import MAX_FIELD_CHARACTERS

# These tags part words; others, such as <b>, may stand in the middle of one.
_BEFORE_BLOCK_TAG = re.compile(
    r"<(?=/?(?:t[dhr]|p|br|div|li|h[1-6r]|table|[oud]l|d[dt]|center|blockquote|pre|img|title|body"
    r"|option|button|input|textarea|form|caption|section|article|header|footer|nav|aside|main"
    r"|address|fig[a-z]+|legend|summary)[\s/>])",
    re.IGNORECASE | re.ASCII,
)
_TAG_NAME = re.compile(r"<([a-zA-Z][a-zA-Z0-9]{0,19})[\s/>]")
_HOST = re.compile(r"\s*(?:[a-zA-Z]+:)?//(?:[^/?#@]*@)?([\w.%-]+)")
_HIDING = re.compile(r"(?:^|;)(?:display:none|visibility:hidden|opacity:0(?:\.0*)?(?:[;!]|$))")
_ZERO_FONT = re.compile(r"(?:^|;)font-size:0(?:\.0*)?[a-z%]*(?:[;!]|$)")
_UNSHOWN_TAGS = ["script", "style", "template", "iframe", "noembed", "noframes"]
# HTML parsing takes time quadratic in the depth of nesting, so long pages go in pieces.
_TAGS_A_PIECE = 3000


class HtmlReader:
    """Reads the HTML of one document, which may come in several parts."""

    def __init__(self, shows_title: bool = False) -> None:
        self._unshown = _UNSHOWN_TAGS if shows_title else [*_UNSHOWN_TAGS, "title"]
        self._tags: dict[str, None] = {}
        self._hosts: dict[str, None] = {}

    def read(self, html: str) -> str:
        """The visible text."""
        self._tags |= dict.fromkeys(map(str.lower, dict.fromkeys(_TAG_NAME.findall(html))))
        spaced = _BEFORE_BLOCK_TAG.sub("\n<", html)
        return "".join(map(self._read_piece, _pieces(spaced))).strip()

    def fields(self) -> list[tuple[str, str]]:
        """The distinct tag names and link hosts read so far, in order of appearance."""
        found = (("<tag>", self._tags), ("<link>", self._hosts))
        return [(name, " ".join(values)[:MAX_FIELD_CHARACTERS]) for name, values in found if values]

    def _read_piece(self, html: str) -> str:
        # The tag keeps white space at the start, which may be all that parts two pieces' words.
        tree = LexborHTMLParser("<body>" + html)
        for node in tree.css("[href], [src]"):
            attributes = node.attrs
            if host := _HOST.match(attributes.get("href") or attributes.get("src") or ""):
                self._hosts[host[1].lower()] = None
        tree.strip_tags(self._unshown)
        # Innermost first, so that no node is touched after its parent has gone.
        for node in reversed(tree.css(":is([style], [hidden]):not(html, body)")):
            attributes = node.attrs
            style = "".join((attributes.get("style") or "").lower().split())
            if "hidden" in attributes or _HIDING.search(style):
                node.decompose(recursive=False)
            elif _ZERO_FONT.search(style):
                # Newsletters set this on wrappers, whose elements have a size of their own.
                for child in list(node.iter(include_text=True)):
                    if child.is_text_node and not child.is_empty_text_node:
                        child.decompose()
        return tree.body.text() if tree.body else ""


def _pieces(html: str) -> Iterator[str]:
    if html.count("<") <= _TAGS_A_PIECE:
        yield html
    else:
        for piece in re.finditer(rf"[^<]*+(?:<[^<]*+){{1,{_TAGS_A_PIECE}}}", html):
            yield piece[0]

"""Text that a page hides beyond doubt: inline, or by a plain class rule outside @media."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_HIDING_VALUES = {"display": "none", "visibility": "hidden"}
_MAY_HIDE = "[hidden],[style*=display i][style*=none i],[style*=visibility i]"
_MAY_REAPPEAR = r"[style*=visible i],[style*=initial i],[style*='\\']"
# A browser drops a whole rule for one selector that it does not know.
_PLAIN_SELECTORS = r"(?:(?:^\s*+|\s*+[,>]\s*+|\s++|(?=[.#]))[.#]?+-?[a-zA-Z_][\w-]*+){1,200}\s*"
# `all`, or a name with an escape in it, may set either property.
_DECLARATION = r";\s*+(display|visibility|all|[\w-]*+\\[^:;]*+)\s*+:([^;]*+)"
# Comments, strings and arguments may hold anything.
_OPAQUE = r"""(?s)/\*.*?(?:\*/|$)|<!--|-->|"[^"]*+"|'[^']*+'|\([^()]*+\)"""
_FOR_SCREENS = {("type", "text/css"), ("media", "all"), ("media", "screen")}
# By property, whether the value that wins hides, and whether it is !important.
_Declared = dict[str, tuple[bool, bool]]


class HidingRules:
    """What the style sheets of one page say."""

    def __init__(self) -> None:
        # The properties by which each class hides.
        self._hiding: dict[str, set[str]] = defaultdict(set)
        # By property, each class, id or tag that a rule may show, and whether it is !important.
        self._showing: dict[str, dict[str, bool]] = defaultdict(dict)

    def add_sheet(self, style: LexborNode) -> None:
        """Take in the rules of a <style> element."""
        is_certain = style.attributes.items() <= _FOR_SCREENS
        depth = 0
        for rule in _masked(style.text()).split("}"):
            depth += rule.count("{")
            low = rule.lower()
            if "display" in low or "visibility" in low or "all:" in low or "\\" in low:
                selectors, _, body = rule.rpartition("{")
                self._add_rule(selectors.rpartition("{")[2], body, is_certain and depth == 1)
            is_certain &= depth > 0  # A stray brace spoils the next rule.
            depth -= depth > 0

    def remove_hidden(self, tree: LexborHTMLParser) -> None:
        """Take the hidden elements out of the tree."""
        # What an invisible element holds may be made visible again.
        may_reappear = None
        nodes = tree.css(_MAY_HIDE)
        for node in tree.css("[class]") if self._hiding else ():
            if not self._hiding.keys().isdisjoint((node.attrs["class"] or "").split()):
                nodes.append(node)
        for node in nodes:
            inline = _declared(node.attrs.get("style") or "")
            if self._hides(node, "display", inline):
                node.decompose(recursive=False)
            elif self._hides(node, "visibility", inline):
                if may_reappear is None:
                    shown = tree.css_first(_MAY_REAPPEAR)
                    may_reappear = bool(shown or self._showing["visibility"])
                if not may_reappear:
                    node.replace_with(" ")  # It still takes up room.

    def _add_rule(self, selectors: str, body: str, is_certain: bool) -> None:
        is_certain = is_certain and re.fullmatch(_PLAIN_SELECTORS, selectors) is not None
        for name, (hides, is_important) in _declared(body).items():
            for selector in map(str.strip, selectors.split(",")):
                if not hides:
                    shown, subject = self._showing[name], _subject(selector)
                    shown[subject] = shown.get(subject) or is_important
                elif is_certain and re.fullmatch(r"\.[\w-]+", selector):
                    self._hiding[selector[1:]].add(name)

    def _hides(self, node: LexborNode, name: str, inline: _Declared) -> bool:
        """Whether this property hides the element, and no rule may show it after all."""
        attributes = node.attrs
        classes = (attributes.get("class") or "").split()
        if name in inline:
            is_hidden = inline[name][0]
        else:
            is_hidden = name == "display" and "hidden" in attributes
            is_hidden |= any(name in self._hiding.get(each, ()) for each in classes)
        # A webmail page puts the message into a body of its own.
        if not is_hidden or node.tag in ("html", "body"):
            return False
        subjects = map(str.lower, ("*", node.tag or "*", node.id or "*", *classes))
        rivals = [self._showing[name][each] for each in subjects if each in self._showing[name]]
        return not (any(rivals) if name in inline else rivals)


@lru_cache(maxsize=64)
def _declared(style: str) -> _Declared:
    declared: _Declared = {}
    for written, text in re.findall(_DECLARATION, ";" + _masked(style.lower())):
        value, is_important = re.subn(r"!\s*+important\s*+$", "", text)
        for name in [written] if written in _HIDING_VALUES else _HIDING_VALUES:
            if is_important or not declared.get(name, (False, False))[1]:
                hides = name == written and value.strip() == _HIDING_VALUES[name]
                declared[name] = hides and "{" not in style, bool(is_important)
    return declared


def _masked(css: str) -> str:
    """With a space for each comment, and a question mark for each string or argument."""
    return re.sub(_OPAQUE, lambda opaque: " " if opaque[0][0] in "/<-" else "?", css)


def _subject(selector: str) -> str:
    """A class, id or tag that every element has which the selector matches, or else `*`."""
    plain = re.sub(r"\[[^\]]*+\]?|:[\w-]*|\?", "", selector.lower())
    return re.split(r"[\s>+~.#]", plain)[-1] or "*"

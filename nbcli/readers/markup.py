"""The text that a browser would show for some HTML, with its tags and the hosts it links to.

Text that its styles hide is left out, but stays wherever that is in doubt.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from colorsys import hls_to_rgb
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from nbcli.documents import MAX_FIELD_CHARACTERS
from nbcli.readers.mail.traces import with_true_links

# These tags part words; others, such as <b>, may stand in the middle of one.
_BLOCK_TAGS = frozenset(
    """
    td th tr p br div li h1 h2 h3 h4 h5 h6 hr table ol ul dl dd dt center blockquote pre img title
    body option button input textarea form caption section article header footer nav aside main
    address figure figcaption legend summary
    """.split()  # noqa: SIM905
)
_TAG_START = re.compile(r"<(/?[a-zA-Z][a-zA-Z0-9]{0,19}+)(?=[\s/>])")
# Links are searched as one text, each after a NUL, which parsed HTML never holds.
_HOST = r"\0\s*(?:[a-zA-Z]+:)?//(?:[^/?#@\0]*@)?([\w.%-]+)"
_UNSHOWN_TAGS = frozenset(("script", "style", "template", "iframe", "noembed", "noframes", "title"))
# HTML parsing takes time quadratic in the depth of nesting, so long pages go in pieces.
_TAGS_A_PIECE = 3000

# Red, green and blue, or else a name.
Colour = tuple[float, ...] | str
# An element, the styles that give way to its style attribute, and that attribute.
_Styled = tuple[LexborNode, str, str]
_UNKNOWN, _CLEAR = "?", "transparent"
_NAMED = {"white": "ffffff", "black": "000000", "snow": "fffafa", "ivory": "fffff0"}
_COLOUR_FUNCTION = r"(rgb|hsl)a?\( *(\d+)%?[, ]+(\d+)%?[, ]+(\d+)%?(?:[, /]+([01]?\.?\d+))? *\)"
_FAINTEST_CONTRAST = 16  # of 255, in any of the three
_FAINTEST_OPACITY = 0.05
_SMALLEST_PIXELS = 3
_OFF_SCREEN_PIXELS = -900
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "mm": 4, "cm": 38, "in": 96}
_PICTURE = ";background-image:url;"
# What the attributes of old HTML mean as styles.
_ATTRIBUTES = {
    "color": "color:{};",
    "text": "color:{};",
    "bgcolor": "background-color:{};",
    "background": _PICTURE,
    "hidden": "display:none;",
}
_STYLED = ",".join(f"[{name}]" for name in ("style", *_ATTRIBUTES))
# A browser gives these a size or a colour of their own.
_RESTYLED = ("table", "button", "select", "textarea")
# Each selector of a style sheet takes a search of the page. A sheet that needs more is ignored.
_MOST_SEARCHES = 1000
_LONGEST_STYLE = 4000
_MOST_PAPERS = 50
_TELLING = re.compile(
    r";\s*+(display|visibility|opacity|(?:max-)?(?:height|width)|overflow(?:-y)?|font(?:-size)?"
    r"|color|background(?:-color|-image)?|position|left|top|text-indent|transform)\s*+:([^;!]*+)(!?)"
)
_COMMENT = r"(?s)/\*.*?(?:\*/|$)"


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
        for node in tree.css(",".join(("[href],[src]", _STYLED, *unshown))):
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
    hosts = re.findall(_HOST, with_true_links(" \0".join(("", *links))))
    return Rendering(with_true_links("".join(texts).strip()), list(tags), [*map(str.lower, hosts)])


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


class Look(NamedTuple):
    """What an element's own styles say. None is left to the element around it."""

    is_gone: bool
    is_tiny: bool | None
    ink: Colour | None
    paper: Colour | None


class Styles:
    """Of one page, which may be parsed in pieces."""

    def __init__(self) -> None:
        self._rules: list[tuple[str, str]] = []
        self._searches = 0
        self._paper: Colour = (255, 255, 255)
        self._has_all_rules = True
        self._styled: dict[int, _Styled] = {}

    def note(self, node: LexborNode, attributes: Mapping[str, str | None]) -> None:
        declared = ""
        for name in attributes:
            if name in _ATTRIBUTES:
                declared += _ATTRIBUTES[name].format(attributes[name])
        if declared or "style" in attributes:
            style = attributes.get("style") or ""
            self._styled[node.mem_id] = node, declared[:_LONGEST_STYLE], style[:_LONGEST_STYLE]
        elif attributes.get("rel") == "stylesheet":
            self._has_all_rules = False

    def add_sheet(self, sheet: str) -> None:
        self._rules += _rules(sheet)

    def remove_unseen(self, tree: LexborHTMLParser, tags: int) -> None:
        styled = self._with_rules(tree, tags)
        looks = {key: _look(first + last) for key, (_, first, last) in styled.items()}
        papers = {key: look.paper for key, look in looks.items() if look.paper}
        # An element may have its size or its background from a rule that is not known.
        sizes, self._paper = (looks, self._paper) if self._has_all_rules else ({}, _UNKNOWN)
        # Only these inks are worth the climb to an element's background.
        used = list(dict.fromkeys((self._paper, *papers.values())))[:_MOST_PAPERS]
        inks = {look.ink for look in looks.values()}
        faint = {ink for ink in inks if ink and any(_blends(ink, paper) for paper in used)}
        for (node, _, _), look in zip(styled.values(), looks.values(), strict=True):
            if (look.is_gone or look.is_tiny) and node.tag not in ("html", "body"):
                for unseen in [node] if look.is_gone else _texts(node, sizes, by_size=True):
                    unseen.decompose(recursive=False)
            if look.ink in faint and _blends(look.ink, self._paper_behind(node, papers)):
                for unseen in _texts(node, looks, by_size=False):
                    unseen.replace_with(" ")  # It still takes up room.
        # The next piece starts within elements that are no longer known.
        self._styled, self._paper = {}, _UNKNOWN

    def _with_rules(self, tree: LexborHTMLParser, tags: int) -> dict[int, _Styled]:
        styled = self._styled.copy()
        # The more specific a rule, the later it comes.
        for selector, declared in sorted(self._rules, key=lambda r: [*map(r[0].count, "#.")]):
            with suppress(SelectolaxError):
                nodes = tree.css(selector)
                self._searches += len(nodes) // 20
                for node in nodes:
                    _, first, last = styled.get(node.mem_id, (node, "", ""))
                    styled[node.mem_id] = node, f"{first}{declared};"[-_LONGEST_STYLE:], last
            self._searches += 1 + (tags // 100 if " " in selector else 0)
            if self._searches > _MOST_SEARCHES:
                self._rules, self._has_all_rules = [], False
                return self._styled
        return styled

    def _paper_behind(self, node: LexborNode | None, papers: dict[int, Colour]) -> Colour:
        path = []
        while node is not None and (key := node.mem_id) not in papers:
            path.append(key)
            node = node.parent
        paper = self._paper if node is None else papers[key]
        papers |= dict.fromkeys(path, paper)
        return paper


def _texts(top: LexborNode, looks: dict[int, Look], by_size: bool) -> list[LexborNode]:
    """The texts that have this element's size, or else its colours. Without looks, its own."""
    texts, stack = [], [top]
    while stack:
        for node in stack.pop().iter(include_text=True, skip_empty=True):
            look = looks.get(node.mem_id) or _look("")
            if by_size:
                # Newsletters give wrappers no size, and the elements in them one of their own.
                has_own = look.is_tiny is not None or "size" in node.attributes
            else:
                has_own = bool(look.ink or look.paper) or "href" in node.attributes
            if node.is_text_node:
                texts.append(node)
            elif looks and not has_own and node.tag not in _RESTYLED:
                stack.append(node)
    return texts


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Each selector that matters, with its declarations."""
    # The text before each brace that is still open.
    opened: list[str] = []
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(f"{_COMMENT}|<!--|-->", "", sheet)):
        if brace == "{":
            opened.append(text.rpartition(";")[2].strip()[:_LONGEST_STYLE])
        elif opened and not (selectors := opened.pop()).startswith("@") and len(opened) < 3:
            text = text[:_LONGEST_STYLE]
            media = "".join(opened).lower().replace("@media", "").replace("only", "").strip()
            names = {name for name, _, _ in _TELLING.findall(";" + text.lower())}
            # Most rules for phones only set widths.
            if "print" in media or "color" in media or names <= {"width", "max-width"}:
                continue
            look = _look(text)
            for selector in selectors.split(","):
                steps = re.split(r"(?<![>+\s])\s++(?![>+])", selector.strip())
                # A selector of many steps is too slow to search for, so its last must do.
                is_slow = len(steps) > 2 or "(" in selector or "~" in selector
                selector = re.sub(r"^.*~|:.*", "", steps[-1]) if is_slow else " ".join(steps)
                if media in ("", "all", "screen") and not is_slow:
                    yield selector, text
                # Such a rule, like one for phones, may show text but cannot hide it.
                elif not (look.is_gone or look.is_tiny):
                    ink = ";color:unset!important" if look.ink else ""
                    yield selector, text + ink + (_PICTURE if look.paper else "")


@lru_cache(maxsize=4096)
def _look(declared: str) -> Look:
    if "/*" in declared:
        declared = re.sub(_COMMENT, "", declared)
    return _look_of(*_TELLING.findall(";" + declared.lower()))


# Most styles differ only in what does not matter here.
@lru_cache(maxsize=4096)
def _look_of(*declarations: tuple[str, str, str]) -> Look:
    # What is marked as important comes last.
    style = {name: value.strip() for name, value, _ in sorted(declarations, key=itemgetter(2))}

    def is_below(limit: float, *names: str) -> bool:
        return any(_pixels(style[name]) < limit for name in names if name in style)

    is_placed = style.get("position") in ("absolute", "fixed")
    is_clipped = "hidden" in (style.get("overflow"), style.get("overflow-y"))
    is_gone = (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or is_below(_FAINTEST_OPACITY, "opacity")
        or style.get("transform") in ("scale(0)", "scalex(0)", "scaley(0)")
        or (is_clipped and is_below(_SMALLEST_PIXELS, "height", "max-height", "width", "max-width"))
        or is_below(_OFF_SCREEN_PIXELS, "text-indent", *(("left", "top") if is_placed else ()))
    )
    # In the short form, the size is the word that ends in a unit or comes before a slash.
    short = re.search(r"(?<!\S)[\d.]++(?:[a-z%]+|(?=/))|$", style.get("font", ""))
    size = style.get("font-size") or (short and short[0]) or style.get("font")
    is_tiny = _pixels(size) < _SMALLEST_PIXELS if size and size != "inherit" else None
    paper = _colour(style.get("background-color") or style.get("background"))
    pictures = style.get("background", "") + style.get("background-image", "")
    # What is placed by itself may lie over anything.
    if is_placed or "url" in pictures or "gradient" in pictures:
        paper = _UNKNOWN
    return Look(is_gone, is_tiny, _colour(style.get("color")), None if paper == _CLEAR else paper)


def _pixels(length: str) -> float:
    found = re.fullmatch(r"([-+]?(?:\d++\.?\d*+|\.\d+))([a-z%]*)", length)
    return float(found[1]) * _PIXELS.get(found[2], 10) if found else float("inf")


def _colour(value: str | None) -> Colour | None:
    if not value or value == "none":
        return None
    digits = _NAMED.get(value, value).removeprefix("#")
    if re.fullmatch(r"(?:[0-9a-f]{3}){1,2}", digits):
        return tuple(bytes.fromhex(digits if len(digits) == 6 else re.sub("(.)", r"\1\1", digits)))
    if found := re.fullmatch(_COLOUR_FUNCTION, value):
        a, b, c, opacity = (float(number or 1) for number in found.groups()[1:])
        if opacity < 1:
            return _CLEAR if opacity < _FAINTEST_OPACITY else _UNKNOWN
        if found[1] == "hsl":
            return tuple(255 * share for share in hls_to_rgb(a / 360, c / 100, b / 100))
        return tuple(number * (2.55 if "%" in value else 1) for number in (a, b, c))
    is_name = value.isalpha() and value not in ("inherit", "initial", "unset", "currentcolor")
    return value if is_name else _UNKNOWN


@lru_cache(maxsize=256)
def _blends(ink: Colour, paper: Colour) -> bool:
    if isinstance(ink, str) or isinstance(paper, str):
        return paper != _UNKNOWN and ink in (paper, _CLEAR)
    return all(abs(a - b) < _FAINTEST_CONTRAST for a, b in zip(ink, paper, strict=True))

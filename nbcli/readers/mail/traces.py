"""What filters, gateways and the mailbox add to a message. It would give the label away."""

from __future__ import annotations

import re
from functools import lru_cache

# A message is known by its bytes less these two. Stored models hold those digests, so a newly
# found trace belongs in the lists further down, which only keep it from being evidence.
_ADDED_FIELD = re.compile(
    rb"\n(?:status|lines|content-length|x-(?:nb-|status|uid|keywords|label|mozilla-|imap|tuid"
    rb"|offlineimap|evolution|gmail-labels|gm-thrid|bogosity|crm114|virus|amavis|barracuda"
    rb"|ms-exchange-organization-scl|[\w-]{0,40}?(?:spam|mailscanner))[\w-]*):.*(?:\n[ \t].*)*"
)
_SPAM_TAG = r"(?i)(?:\*{2,9} ?spam[\d ().:=/]{0,20}\*{2,9}|[\[{]spam[\d ().:=/?]{0,20}[\]}]) ?"
_SUBJECT = rb"\nsubject:.*(?:\n[ \t].*)*"

# How the names of other filters' fields start, after any "x-".
_FILTERS = tuple(
    """
    apple-movetofolder apple-action icl- icloud- clx- proofpoint- ui-filterresults ui-inboundreport
    ui-outboundreport ms-exchange-organization- forefront- message-delivery message-info
    yahoofilteredbulk ymailisg mimecast- ironport- cmae- cm-score cnfs- vade vr- me-vs asg- pmx-
    perlmx- sophos- tm-as- tmase- kse- klms- purgate brightmail eset- text-classification popfile
    hammie bayes pyzor razor dcc- rbl- dnsbl greylist folder ctch-
    """.split()  # noqa: SIM905
)
_VERDICT_WORDS = ("spam", "junk", "phish", "bulk", "suspect", "suspicious")
_VERDICT = (
    r"(?:(?:suspected|possibl[ey]|probabl[ey]|likely|potential|maybe|norton)[ _-]?)?"
    r"(?:(?:anti)?spam|junk|bulk|phish(?:ing)?|suspect|suspicious)"
    r"(?:[ :=-]{0,3}(?:e?-?mail|message|score|high|medium|low))?[\d ().:=/?!%]{0,20}?"
)
# Between brackets or rows of signs anywhere, or before a colon at the start.
_VERDICT_TAG = (
    rf"(?i)(?<!\w)(?:[\[{{(<][*!? ]{{0,9}}{_VERDICT}[*+-]{{0,9}}[\]}})>]"
    rf"|[*+=#-]{{1,9}} ?{_VERDICT}[*+=#-]{{1,9}}(?!\w)|^(?:{_VERDICT}: ?){{1,9}}):? ?"
)

# A gateway rewrites links to pass through its own host.
# Only a known gateway is believed, or any link could claim to lead to a bank.
_REWRITTEN = (
    r"https://(?:[\w-]+\.){0,4}(?i:safelinks\.protection\.(?:outlook\.com|office365\.us)"
    r"|urldefense\.(?:proofpoint\.com|com|us)|linkprotect\.cudasvc\.com|secure-web\.cisco\.com"
    r"|mimecast(?:protect)?\.com|protection\.sophos\.com|trendmicro\.com|clicktime\.symantec\.com"
    r"|protect\.checkpoint\.com|protect2\.fireeye\.com|google\.com(?=/url\?))(?::443)?"
    r"([/?][^\s<>\"]*)"
)
# The target is between underscores, in a parameter, or the end of the path.
_TARGET = r"/_{2,3}(http.+?)__|[?&;](?:url|u|a|q|d|domain)=([^&]+)|/(https?%3A.+)"
# A message may have passed several gateways.
_MOST_GATEWAYS = 3


def cleared(header: bytes, lowered: bytes) -> bytes:
    """The header by which a message is known. Both forms start with a line end."""
    pieces = []
    position = 0
    for added in _ADDED_FIELD.finditer(lowered):
        pieces.append(header[position : added.start()])
        position = added.end()
    if pieces:
        header = b"".join((*pieces, header[position:]))
    if b"spam" in lowered:
        subject = re.search(_SUBJECT, header.lower())
        if subject and b"spam" in subject[0]:
            start, end = subject.span()
            untagged = re.sub(_SPAM_TAG.encode(), b"", header[start:end])
            header = header[:start] + untagged + header[end:]
    return header


@lru_cache(maxsize=4096)
def is_evidence(name: str) -> bool:
    """Whether the field of this lower-case name is the sender's or a relay's, not a filter's."""
    is_verdict = any(word in name for word in ("spam", "junk", "phish"))
    return bool(name) and not is_verdict and not name.removeprefix("x-").startswith(_FILTERS)


def untagged(subject: str) -> str:
    """A decoded subject without tags such as [BULK] and SPAM:."""
    if any(map(subject.lower().__contains__, _VERDICT_WORDS)):
        return re.sub(_VERDICT_TAG, "", subject)
    return subject


def with_true_links(text: str) -> str:
    for _ in range(_MOST_GATEWAYS):
        if "https://" not in text or text == (text := re.sub(_REWRITTEN, _true_link, text)):
            break
    return text


def _true_link(link: re.Match[str]) -> str:
    from urllib.parse import unquote

    for found in re.finditer(_TARGET, link[1][:4000]):
        target = found[1] or found[2] or found[3]
        if link[1].startswith("/v2/url"):  # Proofpoint has escapes of its own.
            target = target.replace("-", "%").replace("_", "/")
        target = re.sub(r"^(https?):/\b", r"\1://", found[1] or unquote(target))
        if re.match(r"https?://", target):
            return target
        if re.fullmatch(r"[\w-]+(?:\.[\w-]+)+", target):
            return f"https://{target}"
    return link[0]

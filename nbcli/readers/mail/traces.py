"""What filters and the mailbox add to a message. It would give the label away."""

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

"""Links that a mail gateway has rewritten. Its address would give the label away."""

import re

# Only a known gateway is believed, or any link could claim to lead to a bank.
_REWRITTEN = (
    r"https://(?:[\w-]++\.){0,4}?(?i:safelinks\.protection\.(?:outlook\.com|office365\.us)"
    r"|urldefense\.(?:proofpoint\.com|com|us)|linkprotect\.cudasvc\.com|secure-web\.cisco\.com"
    r"|mimecast(?:protect)?\.com|protection\.sophos\.com|trendmicro\.com|clicktime\.symantec\.com"
    r"|protect\.checkpoint\.com|protect2\.fireeye\.com|google\.com(?=/url\?))(?::443)?"
    r"([/?][^\s<>\"]*)"
)
# The target is between underscores, in a parameter, or the end of the path.
_TARGET = r"/_{2,3}(http.+?)__|[?&;](?:url|u|a|q|d|domain)=([^&]+)|/(https?%3A.+)"
# A message may have passed several gateways.
_MOST_GATEWAYS = 3


def with_true_links(text: str) -> str:
    """The text with each such link replaced by the one that it leads to."""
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

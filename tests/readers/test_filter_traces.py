"""What other filters and gateways do to a message is no evidence."""

from base64 import b64encode
from urllib.parse import quote

import pytest

from nbcli.readers.batches import batch_of

PLAIN = "From: ann@example.com\nSubject: lunch\n\nAt noon."
TARGET = "https://shop.example/a-b?c=d"
ESCAPED = quote(TARGET, safe="")
SAFE_LINK = "https://nam02.safelinks.protection.outlook.com/?url=%s&data=05&reserved=0"


def content(message):
    return batch_of([message]).contents()[0]


@pytest.mark.parametrize(
    "field",
    [
        "X-Apple-MoveToFolder: Junk",
        "X-ICL-Score: 4.3",
        "X-CTCH-Score: 9",
        "X-UI-Filterresults: junk:10;\n V03:K0",
        "UI-InboundReport: junk:10",
        "X-MS-Exchange-Organization-PCL: 2",
        "X-YahooFilteredBulk: 192.0.2.1",
        "Spam-Score: 9",
        "X-Acme-Junk-Level: high",
    ],
)
def test_a_filters_field_is_no_evidence(field):
    assert content(f"{field}\n{PLAIN}") == content(PLAIN)


@pytest.mark.parametrize("is_encoded", [False, True])
@pytest.mark.parametrize(
    "subject",
    [
        "[BULK] lunch",
        "SPAM: lunch",
        "Spam: [Suspected Spam] lunch",
        "*** JUNK MAIL *** lunch",
        "-SPAM- lunch",
        "[!!SPAM] lunch",
        "[?? Probable Spam]  lunch",
        "(SPAM? 08.00) lunch",
        "[SPAM-HIGH] lunch",
        "[SUSPICIOUS MESSAGE] lunch",
        "lunch {Spam?}",
    ],
)
def test_a_subject_tag_is_no_evidence(subject, is_encoded):
    if is_encoded:
        subject = f"=?utf-8?b?{b64encode(subject.encode()).decode()}?="
    assert content(PLAIN.replace("lunch", subject)).text.split() == ["lunch", "At", "noon."]


@pytest.mark.parametrize(
    "subject", ["Bulk orders", "Why spam: a talk", "X-Spam-* fields", "[spambayes] mail(spam)"]
)
def test_the_senders_own_words_stay(subject):
    assert content(f"Subject: {subject}\n\nnoon").text == f"{subject}\nnoon"


@pytest.mark.parametrize("kind", ["message/rfc822", "text/plain"])
def test_a_report_gives_the_message_that_it_wraps(kind):
    report = (
        "Subject: *****SPAM***** lunch\nContent-Type: multipart/mixed; boundary=b\n\n"
        "--b\nContent-Type: text/plain\n\nThis host has identified spam.\n"
        f"--b\nContent-Type: {kind}; x-spam-type=original\n\n{PLAIN}\n--b--\n"
    )
    assert content(report) == content(PLAIN)
    assert "identified spam" in content(report.replace("original", "other")).text


@pytest.mark.parametrize(
    "link",
    [
        SAFE_LINK % ESCAPED,
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__shop.example_a-2Db-3Fc-3Dd&d=Dw",
        f"https://urldefense.com/v3/__{TARGET}__;!!x$",
        f"https://linkprotect.cudasvc.com/url?a={ESCAPED}&c=E",
        f"https://secure-web.cisco.com/1Ab/{ESCAPED}",
        f"https://www.google.com/url?q={ESCAPED}&sa=D",
        SAFE_LINK % quote(f"https://urldefense.com/v3/__{TARGET}__;!!x$", safe=""),
    ],
)
def test_a_rewritten_link_is_the_link_that_it_was(link):
    html = "Content-Type: text/html\n\n<a href='{0}'>{0}</a> today"
    for message in (html, PLAIN + " <{}> today"):
        assert content(message.format(link)) == content(message.format(TARGET))


@pytest.mark.parametrize(
    ("link", "host"),
    [
        ("https://protect-eu.mimecast.com/s/AbC?domain=shop.example", "shop.example"),
        (f"https://lure.example/?url={ESCAPED}", "lure.example"),
        (f"https://urldefense.com.lure.example/?u={ESCAPED}", "urldefense.com.lure.example"),
        ("https://www.google.com/search?q=shop.example", "www.google.com"),
    ],
)
def test_only_a_known_gateway_is_believed(link, host):
    assert dict(content(f"<a href='{link}'>go</a>").fields)["<link>"] == host


@pytest.mark.parametrize("field", ["X-Acme-Rating", "X-Apple-MoveToFolder"])
def test_train_warns_of_a_header_that_gives_the_label_away(nb, field):
    # The other filter has missed a fifth of the spam.
    labels = [("ham", "good")] * 40 + [("spam", "bad")] * 32 + [("spam", "good")] * 8
    pairs = [(label, f"{field}: {said}\n{PLAIN} {n}") for n, (label, said) in enumerate(labels)]
    warning = "The header 'x-acme-rating: bad' gives spam away: 32 of its 40 messages"
    said = nb("train", nb.corpus(pairs)).err
    assert warning in said if "Acme" in field else "away" not in said


def test_a_gateway_is_known_in_any_case():
    link = SAFE_LINK.replace("nam02.safelinks", "NAM02.SafeLinks") % ESCAPED
    assert content(f"Subject: a\n\n{link}").text.split() == ["a", TARGET]

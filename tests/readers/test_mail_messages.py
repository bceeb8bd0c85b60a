"""What is read from a message, and what makes it the same message."""

import random
from base64 import b64encode
from email.message import EmailMessage

import pytest

from nbcli.documents import MAX_FIELD_CHARACTERS, MAX_FIELDS, MAX_MIME_DEPTH, MAX_MIME_PARTS
from nbcli.readers.batches import batch_of

HEADER = b"From: ann@example.com\nSubject: lunch\n"
PLAIN = HEADER + b"\nAt noon.\nFrom here we walk.\n"
BASE64 = HEADER + b"Content-Transfer-Encoding: base64\n\n"


def content(data):
    return batch_of([data]).contents()[0]


def words(data):
    return " ".join(content(data).text.split())


def multipart(kind, boundary, *parts):
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%s;\n boundary="%s"\n\n%s--%s--\n' % (
        kind,
        boundary,
        body,
        boundary,
    )


def elaborate_message(encoding):
    forwarded = EmailMessage()
    forwarded["Subject"] = "старий лист"
    forwarded.set_content("forwarded words", cte=encoding)
    message = EmailMessage()
    message["From"] = "Олена <olena@example.com>"
    message["Subject"] = "Привіт " * 12
    message.set_content("harmless alternative", cte=encoding)
    html = "<title>x</title><p>café <a href='http://shop.example'>offer</a><p hidden>padding"
    message.add_alternative(html, subtype="html", charset="iso-8859-1", cte=encoding)
    message.add_attachment(b"secret", "application", "pdf", filename="рахунок " * 9 + ".PDF")
    message.add_attachment("attached words", filename="notes.txt")
    message.add_attachment(forwarded)
    return message.as_bytes()


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable", "8bit"])
def test_the_text_is_what_a_mail_reader_shows(encoding):
    data = elaborate_message(encoding)
    assert words(data) == "Привіт " * 12 + "café offer старий лист forwarded words"
    fields = dict(content(data).fields)
    assert fields["from"] == "Олена <olena@example.com>"
    assert fields["<link>"] == "shop.example"
    assert {"application/pdf", ".pdf", ".txt", "iso-8859-1"} <= set(fields["<part>"].split())


def test_subject_and_fields():
    fields = [("from", "ann@example.com"), ("subject", "lunch")]
    assert content(PLAIN) == ("lunch\nAt noon.\nFrom here we walk.", fields)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"Subject: lunch\r\nat noon\r\nsharp", "lunch at noon sharp"),
        (b"Subject: lunch\nNote: at noon\n\nsharp", "lunch Note: at noon sharp"),
        (b"Subject: lunch\nfrom : a@b\nann : at noon", "lunch from : a@b ann : at noon"),
        (HEADER + b"http://example.com\n", "lunch http://example.com"),
        (b" stray\n" + HEADER + b"\nnoon", "stray lunch noon"),
        (HEADER + b"stray\nContent-Type: text/html\n\n<b>noon", "lunch stray noon"),
        (b"From: <<@\nMessage-ID: >\n\nnoon", "noon"),
        (BASE64 + b"YXQgbm9vbg", "lunch at noon"),
        (BASE64 + b"YXQg!!bm9v\nbiBzaGFycCEhY", "lunch at noon sharp!!"),
        (BASE64 + b"YXQgbm9vbg==\n-- \nlist footer", "lunch at noon"),
        (BASE64 + b"YXQgbm9vbiEh\n\n______\nlist footer", "lunch at noon!!"),
        (BASE64 + b"YXQgbm9vbg==\nUnsubscribe", "lunch at noon"),
        (BASE64 + b"YXQgbg==\nb28=\n\nbg==\nTo leave, write to us", "lunch at noon"),
        (BASE64 + b"at noon, decoded by a relay", "lunch at noon, decoded by a relay"),
        (HEADER + b'Content-Transfer-Encoding: "Base64"; (relay)\n\nbm9vbg==', "lunch noon"),
        (HEADER + b"Content-Transfer-Encoding: 8bit (was base64)\n\nnoon", "lunch noon"),
        (HEADER + b"Content-Transfer-Encoding: quoted-printable;\n\nno= \t\non", "lunch noon"),
        (
            HEADER + b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n$;F]O;@\n`\nend",
            "lunch noon",
        ),
        (
            b'Content-Type: text/plain; format=flowed; DelSp="Yes"\n\n'
            b"> at  \n> no \n> on\n-- \nann",
            "> at noon -- ann",
        ),
        (multipart(b"mixed", b"b c", b"\none").replace(b'c"', b"c"), "one"),
        (multipart(b"mixed", b"ab", b"\none").replace(b'y="ab"', b"y*0=a; boundary*1=b"), "one"),
        (multipart(b"mixed", b"b", b"  indented").replace(b"--b\n", b"--b \n"), "indented"),
        (HEADER + b"Content-Transfer-Encoding: Quoted-Printable \n\nno=\non =Z", "lunch noon =Z"),
        (
            HEADER
            + b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + b64encode(b"Subject: one\r\n\r\ntwo"),
            "lunch one two",
        ),
        (HEADER + b"Content-Type: text/plain; name*=a; name*0=b\n\nnoon", "lunch noon"),
        (HEADER + b"Content-Type: text/plain; name*=idna''%ff\n\nnoon", "lunch noon"),
        (
            b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n"
            b"Subject: one\n\nt=\nwo",
            "one two",
        ),
        (b"Subject: =?utf-8?b?Y?=", "=?utf-8?b?Y?="),
        ("Subject: ах =?utf-8*en?q?b?= C:\\users ах".encode(), "ах b C:\\users ах"),
        (HEADER + multipart(b"mixed", b"b", b"\none", b"\ntwo")[:-6], "lunch one two"),
        (
            HEADER + multipart(b"mixed", b"b", b"no header"),
            "lunch no header",
        ),
        (HEADER + b"Content-Type: multipart/mixed; boundary=b\n\nno parts", "lunch no parts"),
        (HEADER + multipart(b"digest", b"b", b"\nSubject: one\n\ntwo"), "lunch one two"),
        (
            HEADER + multipart(b"mixed", b"b", multipart(b"alternative", b"b2", b"\nx", b"\none")),
            "lunch one",
        ),
        (b"Subject: =?utf-8?b?0A==?= =?UTF-8?b?sA==?= b =?bad?q?c_d?=\n\n", "а b c d"),
    ],
)
def test_whatever_can_be_read_is_read(data, expected):
    assert words(data) == expected


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("朱镕基", "gbk", "gb2312"),
        ("don’t", "cp1252", "iso-8859-1"),
        ("Привіт", "utf-8", "us-ascii"),
        ("Привет", "koi8-r", '"KOI8-R"'),
        ("Завтра встречаемся в полдень у входа", "cp1251", "windos-1251"),
        ("plain", "ascii", "iso-2022-kr"),
        ("发票 𠀀", "gb18030", "gb2312"),
        ("发票 𠀀", "gb18030", "cp936"),
        ("Grüße", "cp850", "IBM850"),
        ("Grüße", "cp437", "cp-437"),
        ("Καλημέρα", "cp737", "x-ibm737"),
        ("plain", "ascii", "cp037"),
        ("plain \\u0041", "ascii", "unicode_escape"),
    ],
)
def test_charsets_of_bodies_and_8_bit_headers(text, encoding, declared):
    data = f"Subject: {text}\nContent-Type: text/plain; charset={declared}\n\n{text}"
    assert content(data.encode(encoding)).text == f"{text}\n{text}"


@pytest.mark.parametrize(
    "changed",
    [
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.decode(),
        PLAIN.decode().encode("utf-16"),
        PLAIN + b"\n\n",
        b"From ann@example.com Mon Jan  4 10:00:00 2021\n" + PLAIN,
        PLAIN.replace(b"\nFrom here", b"\n>From here"),
        b"x-nb-verdict: ham;\n probability=1\nX-NB-Verdict: spam\n" + PLAIN,
        b"X-Spam-Status: Yes,\n\tscore=9\nX-Bogosity: Spam\nX-Rspamd-Score: 9\n" + PLAIN,
        PLAIN.replace(b"\n\n", b"\nStatus: RO\nX-UID: 7\nContent-Length: 9\nLines: 2\n\n"),
        PLAIN.replace(b"lunch", b"***SPAM*** lunch"),
        PLAIN.replace(b"lunch", b"[Spam 5.1] lunch"),
    ],
)
def test_a_message_keeps_its_identity_and_content(changed):
    batch = batch_of([PLAIN, changed])
    assert len(set(batch.digests())) == 1
    assert batch.contents()[0] == batch.contents()[1]


@pytest.mark.parametrize(
    ("data", "declared", "text"),
    [
        (b"f+APw-r +2AA-", "UTF-7", "für ?"),
        (b"f+APw-r", "unicode-1-1-utf-7", "für"),
        (b"\x1b$B-!2q5D\x1b(I6E\x1b(B ok", "iso-2022-jp", "①会議ｶﾅ ok"),
        ("한국 été".encode("iso2022_jp_2"), "iso-2022-jp-2", "한국 été"),
        ("한국".encode("iso2022_kr"), "iso-2022-kr", "한국"),
        ("发票".encode("hz"), "hz-gb-2312", "发票"),
    ],
)
def test_charsets_of_seven_bits(data, declared, text):
    assert words(f"Content-Type: text/plain; charset={declared}\n\n".encode() + data) == text


def test_other_changes_make_another_message():
    changed = [PLAIN.replace(old, b"x") for old in (b"ann", b"lunch", b"noon")]
    assert len(set(batch_of([PLAIN, *changed]).digests())) == 4


def test_an_encoded_spam_tag_is_dropped():
    assert words(b"Subject: =?utf-8?b?%s?=\n\nnoon" % b64encode(b"***SPAM*** hi")) == "hi noon"


def test_words_in_an_unknown_charset_are_detected_together():
    said = "да это он и есть наш новый счёт за воду"
    subject = b" - ".join(b"=?x?b?%s?=" % b64encode(word.encode("koi8-r")) for word in said.split())
    assert words(b"Subject: %s\n\n" % subject).replace(" -", "") == said


def test_filtered_text_is_the_text_that_it_was():
    assert len(set(batch_of([b"X-NB-Verdict: ham\nhello", b"hello"]).digests())) == 1


def test_fields_are_capped_but_the_subject_is_read_whole():
    text, fields = content(b"Subject: " + b"a" * 5000 + b"\nTo: b@c" * 1000 + b"\n\nnoon")
    assert text == "a" * 5000 + "\nnoon"
    assert (len(fields), len(fields[0][1])) == (MAX_FIELDS, MAX_FIELD_CHARACTERS)


def test_nesting_past_the_limit_is_read_as_it_stands():
    data = b"\ncore"
    for depth in range(MAX_MIME_DEPTH):
        data = multipart(b"mixed", b"b%d" % depth, data)
    assert words(data) == "core"
    assert words(multipart(b"mixed", b"outer", data)) == "--b0 core --b0--"
    assert words(b"Content-Type: message/rfc822\n\n" * 5000 + b"core").endswith("core")


def test_parts_past_the_limit_are_read_as_they_stand():
    read = words(multipart(b"mixed", b"b", *[b"\nx"] * (MAX_MIME_PARTS + 2)))
    assert read == "x " * MAX_MIME_PARTS + "x --b x --b--"


@pytest.mark.parametrize("field", [b"Subject: ", b'Content-Type: text/plain; a="'])
@pytest.mark.parametrize("filler", [b"=?a?q?", b"=?a?q?b?= ", b";"])
def test_a_long_field_is_read(field, filler):
    assert words(field + filler * 100_000 + b"\n\nnoon").endswith("noon")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([b"\none", b"Content-Type: text/html\n\n<html><body>&nbsp;</body></html>"], "one"),
        ([b"\none", b"Content-Type: text/html\n\n<img src=a.png>"], ""),
        ([b"\none", b"Content-Type: text/html\n\n&zwnj;&nbsp;&#8203;"], "one"),
        ([b"Content-Type: text/html\n\none", b"\nx"], "one"),
        ([b"\none", b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR"], "one"),
        ([b"Content-Type: text/html\n\none", b"Content-Type: text/x-amp-html\n\nx"], "one"),
        ([b"\none", b"\n \n", b"Content-Type: application/pdf\n\nx"], "one"),
    ],
)
def test_the_alternative_that_is_shown(parts, expected):
    assert words(multipart(b"alternative", b"b", *parts)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_well_formed_parts_are_what_the_standard_library_wrote(seed):
    chance = random.Random(seed)
    scraps = ["word", "слово", "=", "=41", "--", "\n--b2\n", "\n", " ", "\t", "a" * 90, ":"]
    for _ in range(30):
        message = EmailMessage()
        texts = ["".join(chance.choices(scraps, k=20)) + ".\n" for _ in range(3)]
        for text in texts:
            encoding = chance.choice(["base64", "quoted-printable", "8bit"])
            message.add_attachment(text, disposition="inline", cte=encoding)
        message.set_boundary("b")
        assert content(message.as_bytes()).text == "\n".join(["", *texts])


@pytest.mark.parametrize("seed", range(5))
def test_damaged_mail_is_read_and_equal_digests_mean_equal_contents(seed):
    chance = random.Random(seed)
    original = elaborate_message(chance.choice(["base64", "quoted-printable", "8bit"]))
    scraps = [b"", b"\n", b"\n\n", b"\r", b" ", b"=?", b"--", b'"', b"\xff", b"\0", b":", b";"]
    seen = {}
    for _ in range(200):
        data = bytearray(original)
        for _ in range(chance.randrange(1, 8)):
            start = chance.randrange(len(data))
            data[start : start + chance.choice([0, 1, 30])] = chance.choice(scraps)
        batch = batch_of([bytes(data)])
        assert seen.setdefault(batch.digests()[0], batch.contents()) == batch.contents()


TYPE = b"Content-Type: multipart/alternative; boundary=b\n"
PARTS = (
    b"--b\nContent-Type: text/plain\n\nother\n"
    b"--b\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\nPHA+bm9vbg==\n--b--\n"
)


@pytest.mark.parametrize(
    "data",
    [
        *(HEADER + TYPE + gap + PARTS for gap in (b"", b" \n", b"Preamble\n", b"  Preamble\n")),
        b" " + TYPE + HEADER + b"\n" + PARTS,
        HEADER + TYPE + b"\n" + PARTS.replace(b"b\nContent", b"b\n Content"),
        (HEADER + TYPE + b"\n" + PARTS).replace(b"\n\n", b"\n \n "),
        HEADER + b"Content-Type: multipart/mixed; boundary=a\n--a\n" + TYPE + PARTS + b"--a--",
        *(
            HEADER + TYPE.replace(b"=b", parameter) + b"\n" + PARTS.replace(b"--b", b"--a-b")
            for parameter in (
                b"=a-b (remark; boundary=c)",
                b'="a\\-b"',
                b"=a-b(remark)",
                b'=(remark) "a-b"',
                b"*1=b; boundary*0*=us-ascii'en'a%2D",
            )
        ),
    ],
)
def test_a_careless_multipart_is_read_as_a_clean_one(data):
    assert words(data) == "lunch noon"


def test_delsp_means_nothing_unless_the_text_is_flowed():
    assert words(b"Content-Type: text/plain; delsp=yes\n\nat \nnoon") == "at noon"


@pytest.mark.parametrize(
    ("declared", "meta", "encoding"),
    [
        ("", "<meta charset='KOI8-R'>", "koi8-r"),
        ("", "<!-- <meta charset=big5> --><meta charset=koi8-r>", "koi8-r"),
        ("; charset=us-ascii", "<META http-equiv=x content='text/html; charset=cp866'>", "cp866"),
        ("; charset=cp1251", "<meta charset=koi8-r>", "cp1251"),
        ("", "<meta charset=koi8-r>", "utf-8"),
    ],
)
def test_a_page_may_name_its_own_charset(declared, meta, encoding):
    assert words(f"Content-Type: text/html{declared}\n\n{meta}ю".encode(encoding)) == "ю"


@pytest.mark.parametrize("delimiter", [b"b", b"'b'"])
def test_a_boundary_in_single_quotes_and_a_misspelt_encoding(delimiter):
    header = b"Content-Type: multipart/mixed; boundary='b'\n\n"
    part = b"\nContent-Transfer-Encoding: base-64\n\nb25l\n"
    assert words(header + b"--" + delimiter + part) == "one"

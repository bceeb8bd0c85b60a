import os
import random
import re
import signal
import subprocess

import pytest
from post import give_model, ham, spam, with_startup_code

import nbcli
from nbcli.documents import MAX_DOCUMENT_BYTES
from nbcli.readers.batches import batch_of
from nbcli.readers.mail.stamp import with_verdict, without_verdicts

ENVELOPE = b"From someone@example.org  Thu Aug 22 13:17:22 2002\n"
OURS = rb"X-NB-Verdict: \w+; probability=[01]\.\d{4}"
RESULT = nbcli.Result("-", "spam", True, 0.99871, {}, {}, 0.8, None)
FIELD = b"X-NB-Verdict: spam; probability=0.9987"
# More than a pipe holds, so that a filter which stops reading is noticed.
LONG = spam() + b"and so on\n" * 30_000


def stamped(message):
    return with_verdict(without_verdicts(message), RESULT)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_one_header_is_added_and_forged_ones_go(nb, line_end):
    give_model(nb)
    message = (spam() + b"X-NB-Verdict: quoted in the body").replace(b"\n", line_end)
    forged = b"x-nb-verdict: ham;\n\tprobability=1\nX-NB-Verdict : ham\n".replace(b"\n", line_end)
    output = nb("filter", stdin=ENVELOPE + forged + message).stdout
    (result,) = nb.json("classify", stdin=message)
    field = b"X-NB-Verdict: spam; probability=%.4f" % result["probability"]
    assert output == ENVELOPE + field + line_end + message
    assert nb.json("classify", stdin=output) == [result]


def test_an_unsure_verdict_and_empty_input(nb):
    give_model(nb)
    assert re.fullmatch(OURS + b"\n", nb("filter").stdout)
    assert nb("filter", stdin="zzyzx").out.startswith("X-NB-Verdict: unsure; ")
    assert nb("filter", "-t", "ham=0", stdin=ham()).out.startswith("X-NB-Verdict: ham; ")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"no header, no line end"),
        (b"", b"Note: buy milk\n\ntoday\n"),
        (b"", b"Subject: alone\nwith the body straight below\n"),
        (b"", b"From the desk of the editor\nDear reader\n"),
        (b"", b"From: a@example.org"),
        (b"", b"<html><p>a page</p></html>\n"),
        (b" stray\n", b"From: a@example.org\n\nbody\n"),
        (ENVELOPE + b">" + ENVELOPE, b"To: a@example.org\n\nbody\n"),
    ],
)
def test_where_the_header_goes_and_that_identity_is_kept(before, after):
    output = stamped(before + after)
    assert output == before + FIELD + b"\n" + after
    assert len(set(batch_of([output, before + after]).digests())) == 1


def test_an_envelope_stays_first_and_indented_text_stays_text():
    assert stamped(ENVELOPE + b"\nbody") == ENVELOPE + FIELD + b"\n\nbody"
    assert stamped(b"From me 2026\nTo: you\n") == b"From me 2026\n" + FIELD + b"\nTo: you\n"
    text = b"  indented\n  text"
    assert stamped(text) == FIELD + b"\n\n" + text
    assert stamped(stamped(text)) == stamped(text)
    assert len(set(batch_of([stamped(text), text]).digests())) == 1


@pytest.mark.parametrize("label", ["спам", "a\nBcc: b", "a\rb\x00\x85\u2028c"])
def test_a_label_never_makes_a_new_line(label):
    field, rest = with_verdict(b"To: a\n", RESULT._replace(label=label)).decode().splitlines()
    assert rest == "To: a"
    assert field.isprintable()
    assert label[0] in field


def test_splicing_arbitrary_bytes():
    chance = random.Random(1)
    pieces = [ENVELOPE, b"From ", b">From ", b"To: a@b", b"\n", b"\n", b"\r\n", b"\r", b" ", b"\t"]
    for _ in range(3000):
        parts = chance.choices([*pieces, chance.randbytes(5)], k=chance.randrange(9))
        message = b"".join(parts)
        before, field, after = re.split(b"(%s\r?\n)" % re.escape(FIELD), stamped(message))
        assert before[-1:] in (b"", b"\n")
        assert not after.startswith((b" ", b"\t"))
        if before + after != message:
            assert before + after.removeprefix(field[len(FIELD) :]) == message
            assert after.lstrip(b"\r\n").startswith((b" ", b"\t"))

        parts.insert(chance.randint(0, len(parts)), b"\nx-NB-verdict: ham\n folded\n")
        header = re.split(rb"(?m)^\r?\n", stamped(b"".join(parts)))[0]
        assert len(re.findall(rb"(?im)^x-nb-verdict:", header)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_filtering_never_changes_a_document(seed):
    chance = random.Random(seed)
    pieces = [
        *(ENVELOPE, b"From me 2026\n", b"From a@b\n", b"From ", b">From "),
        *(b"Date: 12 May\n", b"To: a@b", b"Subject: x", b"Status: RO\n", b"x-nb-verdict: ham"),
        *(b"\n", b"\n", b"\r\n", b"\r", b" ", b"\t", b"word", b"<p>", b"\xef\xbb\xbf", b"\xe9"),
    ]
    for _ in range(3000):
        message = b"".join(chance.choices(pieces, k=chance.randrange(8)))
        batch = batch_of([message, stamped(message), stamped(stamped(message))])
        assert len(set(batch.digests())) == 1, message
        assert batch.contents() == batch.contents()[:1] * 3, message


def test_a_verdict_ends_at_any_line_end():
    assert without_verdicts(FIELD + b"\rTo: a@b\r\rbody") == b"To: a@b\r\rbody"


@pytest.mark.parametrize(
    "line",
    [
        "filter -m missing.json",
        "filter -m damaged.json",
        "filter --treshold 90",
        "filter -t nonsense",
        "filter stray",
        "-m nb-model.json filter",
        "--version filter",
        "filter --help",
    ],
)
def test_a_mistake_passes_the_message_on(nb, line):
    nb.write("damaged.json", give_model(nb).read_bytes()[:-900])
    nb.write("message", LONG)
    run = nb.shell(f"cat message | nb {line}; echo ${{PIPESTATUS[*]}} >&2")
    assert run.stdout == LONG
    assert run.err.endswith("\n0 75\n")


@pytest.mark.parametrize(
    "fault",
    [
        "import sys; sys.modules['click'] = None",
        "import sys; sys.modules['numpy'] = None",
        "import nbcli.model; nbcli.model.Model.classify = lambda *_: print('half') or 1 / 0",
        "import os, nbcli.model; nbcli.model.Model.classify = lambda *_: os.kill(os.getpid(), 9)",
    ],
)
def test_a_fault_of_ours_passes_the_message_on(nb, fault):
    give_model(nb)
    run = nb("filter", stdin=LONG, status=75, env=with_startup_code(nb, fault))
    assert run.stdout == LONG
    assert len(run.err.splitlines()) == 1


@pytest.mark.parametrize("excess", [1, 3 << 20])
def test_a_message_past_the_limit_passes(nb, excess):
    give_model(nb)
    message = spam().ljust(MAX_DOCUMENT_BYTES + excess)
    run = nb("filter", stdin=message, status=75)
    assert (run.stdout == message, "64 MiB" in run.err) == (True, True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_passes_the_message_on(nb, number):
    give_model(nb)
    with nb.start("filter", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(LONG)  # returns once the filter is reading
        process.send_signal(number)
        assert process.communicate(b"the end")[0] == LONG + b"the end"
    assert process.returncode == 75


def test_a_failed_write_is_a_failure(nb):
    give_model(nb)
    reading, writing = os.pipe()
    os.close(reading)
    with nb.start("filter", stdin=subprocess.PIPE, stdout=writing) as process:
        process.communicate(LONG)
    os.close(writing)
    assert process.returncode == 75
    nb.shell("nb filter >&-", stdin=LONG, status=75)


def test_help_without_a_message_and_a_file_named_filter(nb):
    assert "Example:" in nb("filter", "--help").out
    give_model(nb)
    nb.write("filter", spam())
    assert nb("classify", "-f", "label", "filter").out == "spam\n"

"""The files and folders of mail programs, through the command."""

import sys
from importlib import import_module

import lz4.block
import lz4.frame
import pytest

import nbcli
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.batches import batch_of

MESSAGE = "From: ann@example.com\nSubject: lunch\nContent-Type: text/html\n\n<p>At noon %s\n"
PROPERTIES = '<?xml version="1.0"?>\n<plist><dict><key>flags</key>%d</dict></plist>\n'


def emlx(message, flags=1):
    return f"{len(message):<10}\n{message}{PROPERTIES % flags}"


def thunderbird(*statuses, envelope="From - Mon Jan  5 10:00:00 2026"):
    return "".join(
        f"{envelope}\nX-Mozilla-Status: {first}\nX-Mozilla-Status2: {second}\n{MESSAGE % number}\n"
        for number, (first, second) in enumerate(statuses)
    )


def sizes(nb):
    return {label: held["documents"] for label, held in nb.model()["classes"].items()}


def sources(nb, *arguments, **options):
    nb("learn", "ham", stdin="noon")
    return [result["source"] for result in nb.json("classify", *arguments, **options)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("envelope", ["From - Mon Jan  5 10:00:00 2026", "From "])
def test_what_thunderbird_has_deleted_is_gone(nb, envelope, line_end):
    kept, expunged, deleted = ("0001", "00800000"), ("000b", "00000000"), ("0001", "00200000")
    inbox = thunderbird(kept, expunged, deleted, kept, envelope=envelope)
    nb.write("mail/Inbox", inbox.replace("\n", line_end))
    nb.write("mail/Drafts", thunderbird(expunged, envelope=envelope))
    nb.write("mail/Inbox.msf", '// <!-- <mdb:mork:z v="1.4"/> -->\n< <(a=c)>')
    nb.write("mail/msgFilterRules.dat", 'version="9"')
    assert sources(nb, "mail") == ["mail/Inbox:1", "mail/Inbox:4"]


def test_a_sender_cannot_mark_a_message_as_deleted(nb):
    forged = "Received: from a\nX-Mozilla-Status: 0008\nSubject: hi\n\nX-Mozilla-Status: 0008\n"
    nb.write("box", f"From a@example.com Mon Jan  5 10:00:00 2026\n{forged}")
    assert sources(nb, "box") == ["box"]


def test_an_emlx_file_is_the_message_inside(nb):
    message = MESSAGE % "<?xml here"
    batch = batch_of([message.encode(), emlx(message).encode(), emlx(message, flags=9).encode()])
    assert len(set(batch.digests())) == 1
    assert batch.contents()[1:] == batch.contents()[:2]
    nb.write("In.mbox/Data/Messages/1.emlx", emlx(message))
    nb.write("In.mbox/Data/Attachments/1/2/notes.txt", "attached")
    nb.write("In.mbox/Info.plist", PROPERTIES % 0)
    assert sources(nb, "In.mbox") == ["In.mbox/Data/Messages/1.emlx"]


@pytest.mark.parametrize("name", ["From", "Subject", "Content-Type", ""])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_space_may_come_before_a_colon(name, line_end):
    spaced = MESSAGE.replace(f"{name}:", f"{name} :").replace("\n", line_end)
    clean, odd = batch_of([MESSAGE % "Note : x", spaced % "Note : x"]).contents()
    assert odd == clean


@pytest.mark.parametrize(
    ("data", "encoding"),
    [(emlx(MESSAGE % 1).encode(), "ascii"), (rb"{\rtf1 noon}", "ascii"), (b"Win \xa35", "cp1250")],
)
def test_a_file_that_was_learned_as_plain_text_is_still_known(nb, data, encoding):
    # The text that an earlier release took the file for.
    nb.write("lines.csv", 'label,text\nham,"{}"\n'.format(data.decode(encoding).replace('"', '""')))
    nb("train", "--update", "lines.csv", "--text", "text")
    nb.write("file", data)
    nb("train", "--update", "ham=file")
    assert sizes(nb) == {"ham": 1}
    nb("learn", "spam", "file", "--new-class")
    assert nbcli.load(nb.folder / "nb-model.json").labels[-1] == "spam"
    assert sum(sizes(nb).values()) == 1


def test_learn_takes_each_message_of_a_piped_mbox(nb):
    nb("learn", "spam", stdin=thunderbird(*[("0001", "00000000")] * 3))
    assert sizes(nb) == {"spam": 3}


@pytest.mark.parametrize("stdin", ["", " \r\n"])
def test_learn_refuses_empty_input(nb, stdin):
    assert "empty" in nb.refuses("learn", "spam", stdin=stdin)
    assert not (nb.folder / "nb-model.json").exists()


def test_a_label_column_cannot_go_with_class_folders(nb):
    corpus = nb.corpus([("ham", "noon"), ("spam", "prize")])
    assert "subfolders are the classes" in nb.refuses("train", corpus, "--label", "spam")


@pytest.mark.parametrize("given", [["box"], ["box/a.eml", "box/b.csv", "box/c.xlsx", "box/d.eml"]])
def test_files_that_do_not_fit_are_reported_and_the_rest_classified(nb, given):
    nb.write("box/a.eml", MESSAGE % 1)
    nb.write("box/b.csv", "Email,Name,Country\npat@example.org,Pat,NZ\nsam@example.net,Sam,FI\n")
    nb.write("box/c.xlsx", "no workbook")
    nb.write("box/d.eml", MESSAGE % 2)
    assert sources(nb, *given, status=2) == ["box/a.eml", "box/d.eml"]
    said = nb("classify", *given, status=2).err
    assert "box/b.csv" in said
    assert "box/c.xlsx" in said


def test_a_file_that_is_now_read_otherwise_can_be_forgotten(nb):
    nb.write("lines.csv", "label,text\nham,{\\rtf1 noon{\\info noon hidden}}\nham,lunch\n")
    nb("train", "--update", "lines.csv", "--text", "text", "--method", "bernoulli")
    nb.write("file", r"{\rtf1 noon{\info noon hidden}}")
    nb("forget", "file")
    assert sizes(nb) == {"ham": 1}
    assert "noon" not in str(nb.model())


def test_thunderbirds_empty_folders_and_search_copies_are_no_documents(nb):
    for name in ("Inbox", "Inbox.msf", "Trash.msf", "Inbox.mozmsgs/1.wdseml"):
        nb.write(f"mail/{name}", MESSAGE % "hello")
    nb.write("mail/Trash", "")
    batches = [parcel.open() for parcel in nbcli.read(nb.folder / "mail").parcels()]
    assert [source for batch in batches for source in batch.sources] == [f"{nb.folder}/mail/Inbox"]


zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def dovecot_lz4(data, size=16):
    blocks = (
        lz4.block.compress(data[at : at + size], store_size=False)
        for at in range(0, len(data), size)
    )
    framed = b"".join(len(block).to_bytes(4) + block for block in blocks)
    return b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + size.to_bytes(4) + framed


@pytest.mark.parametrize("compress", [dovecot_lz4, lz4.frame.compress, zstd.compress])
def test_mail_that_the_server_has_compressed(compress, tmp_path):
    message = compress(b"Subject: lunch\n\nsee you at noon by the gate\n")
    for name, data in ("cur/1", message), ("new/2", message[:-6]):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(data)
    (batch,) = (parcel.open() for parcel in Reader([str(tmp_path)], ReadOptions()).parcels())
    assert batch.contents()[0].text.split()[-1] == "gate"
    assert ["new/2: damaged compressed data" in problem for problem in batch.problems] == [True]

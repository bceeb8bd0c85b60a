"""Input that is larger than a parcel, or than the calibration sample has room for."""

from conftest import made_up
from support import counts_of

import nbcli
from nbcli.arrays import SLOTS
from nbcli.documents import PARCEL_BYTES
from nbcli.documents.parsed import ParsedBatch
from nbcli.methods.formula import Budget
from nbcli.readers.batches import batch_of
from nbcli.readers.given import labelled_source
from nbcli.training.counting import Reservoir

MESSAGE = "From a@b Sat Jan  2 07:00:37 2027\nFrom: a@b\nSubject: {}\n\n"


def test_a_folder_of_small_mailboxes_with_more_messages_than_a_batch_has_slots(tmp_path):
    boxes = SLOTS // 200 + 1
    for label, files in ("ham", boxes), ("spam", 1):
        (tmp_path / label).mkdir()
        for box in range(files):
            messages = (MESSAGE.format(f"{label} {box}x{number}") for number in range(200))
            (tmp_path / label / f"{box}.mbox").write_text("".join(messages))
    trained = nbcli.train(nbcli.read(tmp_path, labelled=True), "multinomial")
    assert trained.data.counts.words.tolist() == [400 * boxes, 400]

    trained.forget(nbcli.read(tmp_path))
    assert counts_of(trained)["vocabulary_size"] == 0


def test_the_sample_is_bounded_by_its_characters():
    budget = Budget(documents=1000, scores=10**6, work=10**9, characters=5000)
    sample = Reservoir(budget)
    sample.add(ParsedBatch.of(batch_of([text for _, text in made_up(300)])))
    assert 4000 < sample.documents(classes=2).size <= 5000


def test_long_texts_and_rows_are_taken_a_parcel_at_a_time():
    text = "a" * (PARCEL_BYTES // 2)
    pairs = iter([("ham", text)] * 10)
    next(labelled_source(pairs, None).parcels())
    assert len(list(pairs)) == 8

    rows = labelled_source([("ham", {"text": text})] * 10, nbcli.Schema(text=("text",)))
    assert next(rows.parcels()).size == PARCEL_BYTES

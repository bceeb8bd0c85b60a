"""pandas and polars frames and series, wherever the Python API takes documents."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import made_up
from support import counts_of, documents_of, made_up_rows

import nbcli
from nbcli import InputError, Schema

PAIRS = made_up_rows(120)
RECORDS = [{"team": label, **row} for label, row in PAIRS]
ROWS = [row for _, row in PAIRS]
MODEL, PLAIN = nbcli.train(PAIRS), nbcli.train(made_up(120))
TEAM = Schema("team")


@pytest.fixture(
    params=[pd.DataFrame, pl.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def frame_of(request):
    return request.param


def scores(model, documents):
    return model.classify_many(documents).log_scores.tolist()


def test_a_frame_is_its_rows(frame_of):
    frame = frame_of(RECORDS)
    assert counts_of(nbcli.train(frame, columns=TEAM)) == counts_of(MODEL)
    assert scores(MODEL, frame) == scores(MODEL, ROWS)
    assert scores(MODEL, frame[:0]) == []
    assert MODEL.classify(frame[3:4]) == MODEL.explain(frame[3:4]).result == MODEL.classify(ROWS[3])


def test_a_model_of_texts_takes_a_series_or_the_evident_column(frame_of):
    frame = frame_of([{"id": n, "body": row["text"]} for n, row in enumerate(ROWS)] + [{"id": 0}])
    expected = scores(PLAIN, [row["text"] for row in ROWS] + [""])
    for documents in frame["body"], frame[["body"]], frame:
        assert scores(PLAIN, documents) == expected
    assert scores(PLAIN, [{"body": ROWS[0]["text"]}]) == [scores(PLAIN, ROWS[0]["text"])[0]]


def test_a_series_that_is_one_of_the_models_columns(frame_of):
    expected = scores(MODEL, [{"colour": row["colour"]} for row in ROWS])
    assert scores(MODEL, frame_of(ROWS)["colour"]) == expected


def test_a_row_of_a_pandas_frame_is_one_document():
    row = pd.DataFrame(ROWS).iloc[5]
    assert MODEL.classify(row) == MODEL.classify(ROWS[5])
    assert scores(MODEL, row) == scores(MODEL, [ROWS[5]])


def test_a_model_learns_evaluates_and_forgets_frames(frame_of):
    model = nbcli.train(frame_of(RECORDS[:100]), columns=TEAM)
    rest = frame_of(RECORDS[100:])
    assert model.evaluate(rest).accuracy == model.evaluate(PAIRS[100:]).accuracy
    assert model.update(rest).added == 20
    assert model.forget(rest).forgotten == 20
    assert model.learn("spam", rest).added == 20
    assert nbcli.cross_validate(frame_of(RECORDS), 2, columns=TEAM).documents == 120
    assert nbcli.audit(frame_of(RECORDS), columns=TEAM).documents == 120


def test_missing_labels_are_skipped_and_index_still_points_at_the_row(frame_of):
    records = [{"team": label, "text": text} for label, text in made_up(200, own_share=0.6)]
    records[3] = {"team": None, "text": None}
    records[8]["team"] = ""
    records[50]["team"] = "spam"
    frame = frame_of(records)
    for given in (
        lambda: frame,
        lambda: zip(frame["team"], frame["text"], strict=True),
        lambda: [(record["team"], {"text": record["text"]}) for record in records],
    ):
        model = nbcli.train(given())
        assert documents_of(model) == {"ham": 98, "spam": 100}
        assert nbcli.audit(given()).suspects[0].index == 50
        assert model.evaluate(given()).mistakes[0].index == 50


@pytest.mark.parametrize("documents", [["oca"], [{"text": "oca"}]])
def test_sources_count_on_from_parcel_to_parcel(documents):
    assert PLAIN.classify_many(documents * 16_002, jobs=1).sources[-1].endswith(":16002")


def test_a_large_frame_keeps_its_order_in_workers(frame_of):
    frame = frame_of(ROWS * 150)
    found = MODEL.classify_many(frame, jobs=2).log_scores
    np.testing.assert_allclose(found[-120:], scores(MODEL, ROWS), atol=1e-9)


def test_columns_names_what_is_used(frame_of):
    columns = Schema("team", text="text", category=["size"])
    for given in frame_of(RECORDS), zip([label for label, _ in PAIRS], RECORDS, strict=True):
        assert nbcli.train(given, columns=columns).schema[1:4] == (("text",), ("size",), ())


def test_a_column_that_is_left_out_is_named(frame_of):
    frame = frame_of([record | {"id": n} for n, record in enumerate(RECORDS)])
    with pytest.warns(UserWarning, match=r"Left out: id \(an id\)"):
        nbcli.train(frame, columns=TEAM)


def test_lists_in_the_label_column_are_several_labels():
    records = [
        {"tags": [label, "x"][: 1 + n % 2], "text": t} for n, (label, t) in enumerate(made_up(9))
    ]
    frame = pl.DataFrame(records)
    assert nbcli.train(frame, columns=Schema("tags")).labels == ["ham", "spam", "x"]
    for tags in frame["tags"], frame["tags"].to_numpy():
        assert nbcli.train(zip(tags, frame["text"], strict=True)).labels == ["ham", "spam", "x"]


def test_results_go_back_into_a_frame():
    frame = pd.DataFrame(ROWS, index=range(500, 380, -1))
    results = MODEL.classify_many(frame, threshold=0.999)
    expected = [(r.verdict, r.label, r.probability, r.reason or "") for r in results]
    assigned = frame.assign(**results.to_dict()).iloc[:, 3:]
    assert list(assigned.itertuples(index=False, name=None)) == expected
    assert pl.DataFrame(results.to_dict()).rows() == expected
    assert pl.DataFrame(ROWS).with_columns(**results.to_dict())[:, 3:].rows() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.classify(pd.DataFrame(ROWS)), "use classify_many"),
        (lambda: MODEL.classify_many(pd.DataFrame(ROWS)[["text"]]), "no column 'colour'"),
        (lambda: nbcli.train(pd.DataFrame(RECORDS)), r"^the frame: .* with Schema\(label=\)"),
        (lambda: MODEL.classify_many(pl.LazyFrame(ROWS)), "collect"),
        (lambda: MODEL.classify({"color": "red"}), "no column 'colour'"),
        (lambda: PLAIN.classify_many({"text": ["a", "b"]}), "holds columns"),
        (lambda: PLAIN.classify_many(pd.Series([1, 2])), r"one is 1 \(int\)"),
        (lambda: PLAIN.classify_many(["a", np.nan]), "fillna"),
        (lambda: nbcli.train(pd.Series(["ab", "cd"])), "not a .label, document. pair"),
        (lambda: nbcli.train([("a", "b", "c")]), "not a .label, document. pair"),
        (lambda: nbcli.train(["one", "two"], ["a", "b"]), r"zip\(labels, texts\)"),
        (lambda: nbcli.train("corpus"), r"nbcli.read\('corpus'\)"),
        (lambda: nbcli.train(PAIRS, columns=["text"]), "takes a nbcli.Schema"),
        (lambda: nbcli.train(made_up(4), columns=Schema(text="x")), "for rows and frames"),
    ],
)
def test_what_is_odd_fails_loudly(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_training_asks_what_is_read_for_its_labels(nb):
    corpus = nb.folder / nb.corpus([("spam", "cheap pills"), ("ham", "lunch at noon")])
    assert nbcli.train(nbcli.read(corpus)).labels == ["ham", "spam"]


def test_neither_library_is_imported():
    code = "import nbcli, sys; nbcli.train([('a', {'x': 1}), ('b', {'x': 2})]).classify_many([{}]);"
    code += "print({'pandas', 'polars', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"

"""What docs/architecture.md promises of the code's shape."""

import ast
from collections import Counter

import pytest
from conftest import ROOT, made_up

import nbcli
from nbcli.methods import METHODS

SOURCES = sorted((ROOT / "nbcli").rglob("*.py"))


@pytest.mark.parametrize("method", list(METHODS))
def test_a_line_in_the_registry_is_all_that_a_method_needs(method, monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "twin", METHODS[method])
    pairs = made_up(200, "abc", own_share=0.1)
    original = nbcli.train(pairs, method)
    nbcli.train(pairs, "twin").save(tmp_path / "twin.json")
    twin = nbcli.load(tmp_path / "twin.json")
    assert twin.info().estimate == original.info().estimate
    assert twin.classify(pairs[0][1]) == original.classify(pairs[0][1])
    if not twin.info().fitted:
        assert twin.evaluate(pairs) == original.evaluate(pairs)


def test_no_two_types_share_a_name():
    nodes = [node for path in SOURCES for node in ast.parse(path.read_text()).body]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


def test_no_two_modules_share_a_name():
    names = Counter(path.stem for path in SOURCES)
    assert [name for name, uses in names.items() if uses > 1] == ["__init__"]

"""What a plain install lacks says how to get it."""

import sys

import pytest

import nbcli


def test_hybrid_without_scikit_learn_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(nbcli.NbError, match=r"pip install 'nb-bayes\[sklearn\]'"):
        nbcli.train([("ham", "noon lunch"), ("spam", "prize now")] * 10, "hybrid")

"""A naive Bayes text classifier.

>>> import nbcli
>>> model = nbcli.train([("spam", "cheap pills"), ("ham", "lunch at noon")])
>>> model.classify("cheap pills today").label
'spam'
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from nbcli.errors import InputError, ModelError, NbError

if TYPE_CHECKING:
    from nbcli.api import editing, load, merge, read, train
    from nbcli.decision import Results
    from nbcli.documents import Schema
    from nbcli.evaluation import cross_validate
    from nbcli.evaluation.auditing import Audit, audit
    from nbcli.evaluation.metrics import Evaluation
    from nbcli.methods import Settings
    from nbcli.model import Model
    from nbcli.results import Contribution, Explanation, Result

__version__ = "0.3.0"
__all__ = [
    "Audit",
    "Contribution",
    "Evaluation",
    "Explanation",
    "InputError",
    "Model",
    "ModelError",
    "NbError",
    "Result",
    "Results",
    "Schema",
    "Settings",
    "audit",
    "cross_validate",
    "editing",
    "load",
    "merge",
    "read",
    "train",
]

# Imported on first use, so that `nb --help` does not wait for numpy.
_MODULES = ("api", "model", "results", "evaluation", "evaluation.auditing")


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"nbcli.{module}"), name, None):
                return found
    raise AttributeError(f"module 'nbcli' has no attribute {name!r}")

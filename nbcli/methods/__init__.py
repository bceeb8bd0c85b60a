"""The ways from counts to log scores, a module each, and the settings that choose among them."""

from __future__ import annotations

from collections.abc import Collection
from importlib import import_module
from math import isfinite
from typing import TYPE_CHECKING, NamedTuple

from nbcli.errors import InputError

if TYPE_CHECKING:
    from nbcli.methods.formula import Method

# Each of these modules has a `METHOD`, and is loaded only when that is used.
METHODS = {
    "auto": "nbcli.methods.blend",
    "multinomial": "nbcli.methods.multinomial",
    "bernoulli": "nbcli.methods.bernoulli",
    "complement": "nbcli.methods.complement",
    "tfidf": "nbcli.methods.tfidf",
    "hybrid": "nbcli.methods.hybrid",
}
PRIORS = ("empirical", "uniform")
UNKNOWNS = ("count", "ignore")
DENSITIES = ("auto", "gaussian", "kde", "bins")


def method_named(name: str) -> Method:
    """Import one of `METHODS`."""
    method: Method = import_module(METHODS[name]).METHOD
    return method


class Settings(NamedTuple):
    """The choices that a model is trained with, and remembers."""

    method: str = "auto"
    alpha: float = 1.0
    prior: str | None = None  # None is the method's own
    unknown: str = "count"
    density: str = "auto"
    multi_label: bool | None = None  # None leaves it to the labels that are first learned
    encoder: str | None = None  # as it was named

    @property
    def has_uniform_prior(self) -> bool:
        """As asked for, or by the method's default."""
        return (self.prior or method_named(self.method).prior) == "uniform"

    def fitting(self, labels: Collection[str]) -> Settings:
        """With `multi_label` set, if it was left open and these labels call for it."""
        from nbcli.documents.labels import are_sets

        is_due = self.multi_label is None and are_sets(labels)
        return self._replace(multi_label=True).checked() if is_due else self

    def checked(self) -> Settings:
        """The same settings, or an `InputError` that names the one that is unfit."""
        choices = {"method": METHODS, "prior": PRIORS, "unknown": UNKNOWNS, "density": DENSITIES}
        for name, allowed in choices.items():
            value = getattr(self, name)
            if value not in allowed and (name, value) != ("prior", None):
                raise InputError(f"{value!r} is not a {name}; choose from {', '.join(allowed)}")
        if not (isfinite(self.alpha) and self.alpha >= 0):
            raise InputError(f"alpha cannot be {self.alpha}; give 0 or more, such as 1 or 0.1")
        if self.multi_label not in (None, False, True):
            raise InputError(f"multi_label cannot be {self.multi_label!r}; give True or False")
        if self.multi_label and method_named(self.method).fit:
            raise InputError(
                f"--method {self.method} cannot give a document several labels; "
                "choose another method, or give --single-label"
            )
        if self.encoder is not None and not method_named(self.method).blends:
            raise InputError(f"--encoder does not go with --method {self.method}; drop one")
        return self._replace(alpha=float(self.alpha))

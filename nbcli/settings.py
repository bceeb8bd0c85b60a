"""The choices that a model is trained with, and remembers."""

from __future__ import annotations

from math import isfinite
from typing import NamedTuple

from nbcli.errors import InputError

METHODS = ("auto", "multinomial", "bernoulli", "complement", "tfidf", "hybrid")
FITTED_METHODS = ("tfidf", "hybrid")  # They need the documents, not just their counts.
PRIORS = ("empirical", "uniform")
UNKNOWNS = ("count", "ignore")
DENSITIES = ("auto", "gaussian", "kde", "bins")


class Settings(NamedTuple):
    method: str = "auto"
    alpha: float = 1.0
    # None is the method's own: uniform for complement and tfidf, else empirical.
    prior: str | None = None
    unknown: str = "count"
    density: str = "auto"

    @property
    def blends(self) -> bool:
        return self.method in ("auto", "hybrid")

    @property
    def has_uniform_prior(self) -> bool:
        return self.prior == "uniform" if self.prior else self.method in ("complement", "tfidf")

    def checked(self) -> Settings:
        choices = {"method": METHODS, "prior": PRIORS, "unknown": UNKNOWNS, "density": DENSITIES}
        for name, allowed in choices.items():
            value = getattr(self, name)
            if value not in allowed and (name, value) != ("prior", None):
                raise InputError(f"{value!r} is not a {name}; choose from {', '.join(allowed)}")
        if not (isfinite(self.alpha) and self.alpha >= 0):
            raise InputError(f"alpha cannot be {self.alpha}; give 0 or more, such as 1 or 0.1")
        return self._replace(alpha=float(self.alpha))

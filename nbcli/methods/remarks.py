"""Remarks on settings that a user would otherwise believe to be in force."""

from __future__ import annotations

from collections.abc import Collection

from nbcli.documents import Schema
from nbcli.methods import Settings
from nbcli.methods.data import ModelData


def idle_settings(
    named: Collection[str], method: str, schema: Schema, is_blended: bool
) -> list[str]:
    """A sentence for each of the `named` settings that changes no score of such a model."""
    is_multinomial = method == "multinomial" or (method == "auto" and not is_blended)
    reasons = {
        "alpha": is_blended and not schema.has_values and f"on text with the method {method}",
        "unknown": not is_multinomial and f"with the method {method}",
        "density": not schema.number and "without number columns",
    }
    return [f"The setting {n} does nothing {reasons[n]}." for n in named if reasons.get(n)]


def dropped_options(old: ModelData, new: ModelData, named: Collection[str]) -> list[str]:
    """Sentences on what a replaced model was trained with, and its successor was not."""
    options = [
        option_for(name, value)
        for name, value in changed_settings(old.settings).items()
        if name not in named and value != getattr(new.settings, name)
    ]
    if old.fitted is not None and not old.method.fit and new.fitted is None:
        options.append("--unlabeled")
    notes = [f"The replaced model had {' '.join(options)}, and this one has not."] * bool(options)
    before, after = (data.schema.feature_columns for data in (old, new))
    if before and after and set(before) != set(after):
        notes.append(f"The replaced model used other columns: {', '.join(before)}.")
    return notes


def changed_settings(settings: Settings) -> dict[str, object]:
    """Those that are not the defaults."""
    return {n: v for n, v in settings._asdict().items() if v != Settings._field_defaults[n]}


def option_for(name: str, value: object) -> str:
    """A setting as it is typed, such as `--alpha 0.1` or `--single-label`."""
    if name == "multi_label":
        return "--multi-label" if value else "--single-label"
    return f"--{name} {value}"

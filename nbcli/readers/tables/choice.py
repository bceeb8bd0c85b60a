"""Which of a table's columns are the label, the texts, the categories and the numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from nbcli.documents import Schema, name_key
from nbcli.errors import InputError
from nbcli.readers import ReadOptions
from nbcli.readers.tables.batch import Layout
from nbcli.readers.tables.cells import LABEL_HINTS, LABEL_NAMES, MISSING, TEXT_NAMES, shown
from nbcli.readers.tables.grid import Grid
from nbcli.readers.tables.profile import Kind, Profile, number_styles

TYPES = (Kind.TEXT, Kind.CATEGORY, Kind.NUMBER)
COLUMNS_LISTED = 20
# Where a JSON object has its value, as GitHub exports a label or a list of them.
_MEMBERS = (".name", ".nodes", ".edges")
_MODEL = "the model"
_ROLES = {Kind.TEXT: "text is", Kind.CATEGORY: "categories are", Kind.NUMBER: "numbers are"}


class ColumnChoice:
    """The user's word comes first, then the model's, then the look of the cells."""

    def __init__(
        self,
        grid: Grid,
        columns: Sequence[Profile],
        options: ReadOptions,
        model: Schema | None,
        needs_label: bool,
    ) -> None:
        self._grid, self._columns = grid, columns
        self._by_key: dict[str, list[Profile]] = {}
        for each in columns:
            self._by_key.setdefault(each.key, []).append(each)
        self._named = named = options.columns
        self._model, self._fallbacks = model, options.label_fallbacks
        self._left_out: dict[Profile, Kind] = {}
        for name in options.ignore:
            # A table to classify need not have the columns that training left out.
            if column := self._find(name) if model else self._require(name, "--ignore"):
                self._left_out[column] = Kind.IGNORED
        self._refuse_faults(needs_label)
        self.labels = self._choose_labels() if needs_label else []
        unwanted = named.label_columns or (model or Schema()).label_columns
        self._unwanted_labels = list(map(self._find, unwanted))
        # NA may be North America, unless it stands among numbers, as R writes a missing value.
        self._na_is_class = len(self.labels) == 1 and not any(
            "NA" in c.cells and (c.kind is Kind.NUMBER or set(c.values) == {"TRUE", "FALSE"})
            for c in columns
        )

        if model is None and named.feature_columns:
            self.used = {kind: self._as_named(kind) for kind in TYPES}
        elif model is None and options.labelled:
            self.used = self._inferred()
        else:
            self.used = self._matched(model or Schema())
        for column, roles in Counter(chain(self.labels, *self.used.values())).items():
            if roles > 1:
                raise self._error(f"{shown(column.name)} is named for two roles; give it one")

    def settled(self) -> tuple[Layout, Schema]:
        """Where the chosen columns are, and what a model should remember of them."""
        schema = self._model or Schema()
        if not schema.feature_columns:
            text, category, number = (tuple(c.name for c in self.used[kind]) for kind in TYPES)
            schema = Schema(schema.label, text, category, number)
        if self.labels and schema.label is None:
            first, *more = (column.name for column in self.labels)
            schema = schema._replace(label=(first, *more) if more else first)
        numbers = dict(zip(schema.number, self.used[Kind.NUMBER], strict=True))
        styles = number_styles(numbers, self._grid, schema)
        if self._model is None:
            decimals = {name: style.decimal for name, style in styles.items() if style.decimal}
            units = {name: style.unit for name, style in styles.items()}
            schema = schema._replace(decimals=decimals, units=units)
        labels = self.repeats(*self.labels) if len(self.labels) == 1 else self.labels
        texts = [_positions(self.repeats(column)) for column in self.used[Kind.TEXT]]
        texts = [list(chain(*texts))] if len(schema.text) == 1 else texts
        return Layout(
            self._grid,
            _positions(labels),
            self._na_is_class,
            dict(zip(schema.text, texts, strict=True)),
            dict(zip(schema.category, _positions(self.used[Kind.CATEGORY]), strict=True)),
            {name: (column.position, styles[name]) for name, column in numbers.items()},
        ), schema

    def notes(self) -> list[str]:
        """What was chosen, less what the model had fixed."""
        model = self._model or Schema()
        fixed = {self._find(name) for name in (*model.label_columns, *model.feature_columns)}
        roles = {"labels are": self.labels}
        roles |= {_ROLES[kind]: columns for kind, columns in self.used.items()}
        clauses = [
            f"{role} in {_listed(columns)}"
            for role, columns in roles.items()
            if not fixed.issuperset(columns)
        ]
        sentence = "; ".join(clauses)
        notes = [f"{sentence[0].upper()}{sentence[1:]}."] if sentence else []
        if self._left_out and self._model is None:
            notes.append(self._left_out_note())
        for column in (*self.used[Kind.CATEGORY], *self.used[Kind.NUMBER]):
            if len(self.repeats(column)) > 1:
                notes.append(f"Of the columns called {column.name}, only the first is used.")
        is_blank = self.labels and not any(column.values for column in self.labels)
        if is_blank and self._fallbacks and self._find("nb_label"):
            notes.append("The label column is empty; to use nb_label, give --label nb_label.")
        for word in sorted({cell for c in self.labels for cell in c.cells} & MISSING - {""}):
            if word == "NA" and self._na_is_class:
                notes.append("NA is taken for a class; if it means no label, empty those cells.")
            else:
                notes.append(f"{word} is taken for no label; if it is a class, rename it.")
        return notes

    def repeats(self, column: Profile) -> list[Profile]:
        """It, and the others of its name that are no mere copies, as in Jira's lists of labels."""
        return [column, *(c for c in self._by_key[column.key][1:] if c.cells != column.cells)]

    def _left_out_note(self) -> LeftOutNote:
        reasons = {c: self._left_out[c] for c in self._columns if c in self._left_out}
        listed = ", ".join(f"{column.name} ({reason})" for column, reason in reasons.items())
        note = LeftOutNote(f"Left out: {listed}.")
        note.leaking_columns = [c.name for c, reason in reasons.items() if reason is Kind.LEAK]
        return note

    def _choose_labels(self) -> list[Profile]:
        if names := self._named.label_columns:
            return [self._require(name, "--label") for name in names]
        model = self._model or Schema()
        if any(map(self._find, model.label_columns)):
            return [self._require(name, _MODEL) for name in model.label_columns]
        if self._fallbacks is not None:
            if fallback := next(filter(None, map(self._find, self._fallbacks)), None):
                return [fallback]
            wanted = " or ".join(map(shown, (*model.label_columns, *self._fallbacks)))
            raise self._error(f"no column {wanted} to take labels from; name one with --label")
        taken = set(map(self._find, (*self._named.feature_columns, *model.feature_columns)))
        free = [c for c in self._available() if c not in taken and c.kind is not Kind.OWN]
        possible = [column for column in free if column.could_be_label]
        for candidates in (
            [column for column in free if column.key == "label"],
            [column for column in free if column.key.removesuffix(".name") in LABEL_NAMES],
            [column for column in possible if column.key in LABEL_HINTS],
            possible,
            # In a tiny table of texts, nothing need repeat.
            [c for c in free if c.kind is not Kind.TEXT and len(self._columns) == 2],
        ):
            if len(candidates) == 1:
                return candidates
        raise self._error("it is not evident which column is the label; name it with --label")

    def _as_named(self, kind: Kind) -> list[Profile]:
        names = getattr(self._named, kind)
        return list(dict.fromkeys(self._require(name, f"--{kind}") for name in names))

    def _inferred(self) -> dict[Kind, list[Profile]]:
        kinds = {column: column.kind for column in self._features()}
        unique = [column for column, kind in kinds.items() if kind is Kind.DISTINCT]
        if len(unique) == 1 and not any(kind in TYPES for kind in kinds.values()):
            kinds[unique[0]] = Kind.TEXT  # names or addresses, with nothing else to go by
        if Kind.TEXT in kinds.values():
            for column, kind in kinds.items():
                is_value = kind in (Kind.CATEGORY, Kind.NUMBER)
                # A payee tells its class as well, but is known before it.
                is_known_first = column.is_short_text and column.is_open_ended
                if is_value and not is_known_first and any(map(column.gives_away, self.labels)):
                    kinds[column] = Kind.LEAK
        for column, kind in kinds.items():
            is_listed = kind in (Kind.CATEGORY, Kind.DISTINCT) and len(self.repeats(column)) > 1
            if is_listed or (kind is not Kind.LEAK and column.is_short_text):
                kinds[column] = Kind.TEXT
        self._left_out |= {column: kind for column, kind in kinds.items() if kind not in TYPES}
        used = {kind: [column for column in kinds if kinds[column] is kind] for kind in TYPES}
        if not any(used.values()):
            raise self._error(
                "no column to learn from; name one with --text, --category or --number"
            )
        return used

    def _matched(self, model: Schema) -> dict[Kind, list[Profile]]:
        """A model without columns takes a text, as does one with a single text column."""
        has_one_text = len(model.text) == 1 or not model.feature_columns
        used = {
            kind: [self._require(name, _MODEL) for name in getattr(model, kind)]
            for kind in (TYPES[1:] if has_one_text else TYPES)
        }
        if has_one_text:
            name = next(iter(model.text), None)
            return {Kind.TEXT: self._texts_for(name, list(chain(*used.values()))), **used}
        return used

    def _texts_for(self, name: str | None, taken: Sequence[Profile]) -> list[Profile]:
        """The columns that stand for a model's one text."""
        if self._named.text:
            return self._as_named(Kind.TEXT)
        column = self._find(name)
        if column and column not in self.labels:
            return [column]
        free = [c for c in self._features() if c not in taken and c.key not in LABEL_NAMES]
        texts = [column for column in free if column.kind is Kind.TEXT]
        if self._model is None and len(texts) > 1:  # A new model takes them all.
            return texts
        for candidates in (
            [column for column in free if column.key == "text"],
            texts,
            [column for column in free if column.key in TEXT_NAMES and not texts],
            [column for column in free if not texts and column.is_short_text],
            [c for c in free if c.kind in (Kind.DISTINCT, Kind.CATEGORY) and not texts],
            free if len(self._columns) == 1 else [],
        ):
            if len(candidates) == 1:
                return candidates
        raise self._error("it is not evident which column is the text; name it with --text")

    def _refuse_faults(self, needs_label: bool) -> None:
        """A column that cannot be read matters unless the names that are given rule it out."""
        given = self._model or self._named
        labels = (self._named.label_columns or given.label_columns) if needs_label else ()
        is_open = not given.feature_columns or (needs_label and not labels)
        needed = set(map(self._find, (*given.feature_columns, *labels)))
        for column in self._available() if self._grid.faults else ():
            if column.position in self._grid.faults and (is_open or column in needed):
                raise InputError(self._grid.faults[column.position])

    def _available(self) -> Iterable[Profile]:
        return (first for first, *_ in self._by_key.values() if first not in self._left_out)

    def _features(self) -> list[Profile]:
        labels = [*self.labels, *filter(None, self._unwanted_labels)]
        # Where the label is the name of a JSON object, the object's other members give it away.
        objects = tuple(c.key.removesuffix("name") for c in labels if c.key.endswith(".name"))
        return [c for c in self._available() if c not in labels and not c.key.startswith(objects)]

    def _find(self, name: str | None) -> Profile | None:
        if name is None:
            return None
        keys = name_key(name), f"column {name}", *(name_key(name) + end for end in _MEMBERS)
        return next((self._by_key[key][0] for key in keys if key in self._by_key), None)

    def _require(self, name: str, asker: str) -> Profile:
        column = self._find(name)
        if column is None:
            way_out = "add it, even if empty" if asker == _MODEL else "check the header"
            raise self._error(f"no column {shown(name)}, which {asker} names; {way_out}")
        return column

    def _error(self, problem: str) -> InputError:
        names = [shown(column.name) for column in self._columns[:COLUMNS_LISTED]]
        if len(self._columns) > COLUMNS_LISTED:
            names.append(f"and {len(self._columns) - COLUMNS_LISTED} more")
        return InputError(f"{self._grid.source}: {problem}. The columns are {', '.join(names)}")


def _positions(columns: Iterable[Profile]) -> list[int]:
    return [column.position for column in columns]


def _listed(columns: Sequence[Profile]) -> str:
    # A column without a name of its own is called "column 1".
    names = ", ".join(column.name.removeprefix("column ") for column in columns)
    return f"column {names}" if len(columns) == 1 else f"columns {names}"


class LeftOutNote(str):
    """The sentence about a table's unused columns."""

    # Those of them that give the label away.
    leaking_columns: Sequence[str] = ()

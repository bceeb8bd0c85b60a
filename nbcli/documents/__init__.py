"""What readers hand to the rest of the program.

Documents travel in batches, a list for each property, so that a million lines or rows cost
little Python work each. A reader yields parcels: cheap promises of a batch that a worker process
can open.
"""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from nbcli.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

UNSURE = "unsure"
UNSEEN_NAMED = 5  # of the values that gave no evidence


class Content(NamedTuple):
    """What a person would read in a document, and what its envelope says."""

    text: str
    # Mail only: each header as (lower-case name, decoded value), then ("<tag>", tag names),
    # ("<link>", link hosts) and ("<part>", each part's type, charset and file extension).
    fields: Sequence[tuple[str, str]] = ()


class Categories(NamedTuple):
    """A category column: `codes` index `values`, and -1 is a missing value."""

    values: Sequence[str]
    codes: NDArray[np.intp]


class Schema(NamedTuple):
    """The table columns that a model uses."""

    label: str | tuple[str, ...] | None = None  # several are columns of 0 and 1, one a label
    text: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    # How training wrote each number column, where that is known. The unit of bare numbers is "".
    decimals: Mapping[str, str] = {}
    units: Mapping[str, str] = {}

    @property
    def label_columns(self) -> tuple[str, ...]:
        """None, one or several."""
        return (self.label,) if isinstance(self.label, str) else tuple(self.label or ())

    @property
    def feature_columns(self) -> tuple[str, ...]:
        """All but the labels'."""
        return (*self.text, *self.category, *self.number)

    @property
    def has_values(self) -> bool:
        """Whether any column is a category or a number."""
        return bool(self.category or self.number)


def folded(text: str) -> str:
    """The text without its case, its odd forms of letters and its extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """Column names match when their keys do, as `Due_Date` and `due date`."""
    return folded(name.replace("_", " "))


class Dialect(NamedTuple):
    """How a CSV file is written, so that results can open where their source did."""

    delimiter: str | None = None  # None if the source gives no lead
    decimal: str = "."
    encoding: str = "utf-8"
    preamble: str = ""  # a byte order mark, a `sep=` line


class Sheet(NamedTuple):
    """Rows to give back. A cell that was no text in its file is of a subclass of `str`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    dialect: Dialect = Dialect()
    numeric: frozenset[int] = frozenset()  # the columns of a CSV that hold plain numbers
    figures: frozenset[int] = frozenset()  # the columns of nb's own numbers, with decimal points


class Batch(ABC):
    """Some documents, in input order. Parsing waits until `contents` is called."""

    # Equal rows of a table are separate events, where equal messages are one message.
    has_rows = False

    def __init__(self, sources: Sequence[str], labels: Sequence[str | None]) -> None:
        self.sources = sources
        self.labels = labels
        # One message for each file that could not be read; it is not among the documents.
        self.problems: list[str] = []
        # What was passed over on purpose, by reason, such as "binary files".
        self.skipped: Counter[str] = Counter()
        # A few of the values that gave no evidence, as COLUMN=VALUE; see `note_unseen`.
        self.unseen: list[str] = []

    def __len__(self) -> int:
        return len(self.sources)

    @abstractmethod
    def contents(self) -> Sequence[Content]:
        """Parse the documents. A row's text columns are joined by `TEXT_COLUMN_BREAK`."""

    @abstractmethod
    def digests(self) -> Sequence[int] | NDArray[np.uint64]:
        """A 64-bit identity for each document. Equal digests promise equal contents."""

    @abstractmethod
    def take(self, positions: Sequence[int]) -> Self:
        """A batch of just these documents."""

    def numbers(self) -> Mapping[str, NDArray[np.float64]]:
        """A table's number columns by their name in the schema; NaN is a missing value."""
        return {}

    def categories(self) -> Mapping[str, Categories]:
        """A table's category columns by their name in the schema."""
        return {}

    def faults(self) -> Mapping[int, str]:
        """By position, why a row can get no verdict, as when a word stands for a number."""
        return {}

    def note_unseen(self, seen: Callable[[str, str], bool]) -> None:  # noqa: B027
        """`seen` says whether training saw a value in a category column."""

    def lines(self) -> Sequence[bytes] | None:
        """With `--lines`, each line as it came, with its line end."""
        return None

    def table(self) -> Sheet | None:
        """For a table, its own header and rows, less any `nb_*` columns."""
        return None

    def row_numbers(self) -> Sequence[int] | None:
        """As a spreadsheet shows them, where `sources` count only the rows of data."""
        return None

    def places(self) -> Sequence[str]:
        """The sources as people are shown them."""
        numbers = self.row_numbers()
        return self.sources if numbers is None else list(map(place_of, self.sources, numbers))


def place_of(source: str, row_number: int) -> str:
    """`tickets.csv:4` as a spreadsheet numbers it: `tickets.csv row 5`."""
    return f"{source.rpartition(':')[0]} row {row_number}"


class Parcel(Protocol):
    """A picklable promise of a batch."""

    @property
    def size(self) -> int:
        """About how many bytes of input it stands for."""

    def open(self) -> Batch:
        """Read the documents, but do not parse them yet."""


class Source(Protocol):
    """Documents, a parcel at a time."""

    @property
    def schema(self) -> Schema | None:
        """The columns of its tables, which reading the first of them may settle."""

    def parcels(self) -> Iterator[Parcel]:
        """In input order."""


class Receipt(NamedTuple):
    """What came of reading one parcel."""

    size: int
    documents: int
    problems: list[str]
    skipped: Counter[str]
    unseen: Sequence[str] = ()


# Told of each parcel in turn. It may raise, to stop the work.
Watcher = Callable[[Receipt], None]


def strictly(receipt: Receipt) -> None:
    """A watcher that stops at the first unreadable document."""
    if receipt.problems:
        raise InputError(receipt.problems[0])


# White space to the tokenizer, and a boundary to `explain`.
TEXT_COLUMN_BREAK = "\n\x1e\n"
# Readers aim for parcels of about this many bytes, and never exceed this many documents.
PARCEL_BYTES = 3_000_000
PARCEL_DOCUMENTS = 16_000


# Told what is being done, how many of its steps are, and how many there are.
Progress = Callable[[str, int, int], None]


def silently(work: str, done: int, steps: int) -> None:
    """Progress that no one watches."""


MAX_DOCUMENT_BYTES = 64 << 20
# Compressed files that are read together, so that many small bombs do no more harm than a few.
MAX_EXPANDED_BYTES = 4 * MAX_DOCUMENT_BYTES
MAX_MIME_DEPTH = 50
MAX_MIME_PARTS = 10_000
MAX_FIELDS = 200
MAX_FIELD_CHARACTERS = 1000


def too_large(source: str) -> InputError:
    """The error for a document past the limit."""
    return InputError(
        f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that one document may have; "
        "split it, or leave it out"
    )

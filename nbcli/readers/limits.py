"""The most that readers accept. docs/inputs.md lists these."""

from nbcli.errors import InputError

MAX_DOCUMENT_BYTES = 64 << 20
# Compressed files that are read together, so that many small bombs do no more harm than a few.
MAX_EXPANDED_BYTES = 4 * MAX_DOCUMENT_BYTES
MAX_EXPANDED_WORKBOOK_BYTES = 8 * MAX_DOCUMENT_BYTES
MAX_MIME_DEPTH = 50
MAX_MIME_PARTS = 10_000
MAX_MIME_LINES = 2_000_000
MAX_FIELDS = 200
MAX_FIELD_CHARACTERS = 1000


def too_large(source: str) -> InputError:
    return InputError(
        f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that one document may have; "
        "split it, or leave it out"
    )


def too_intricate(source: str) -> InputError:
    return InputError(
        f"{source}: its MIME parts are nested more than {MAX_MIME_DEPTH} deep, are more than "
        f"{MAX_MIME_PARTS:,} or have more than {MAX_MIME_LINES:,} lines; leave it out"
    )

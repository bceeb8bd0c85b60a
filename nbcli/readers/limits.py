"""The most that readers accept. docs/inputs.md lists these."""

from nbcli.errors import InputError

MAX_DOCUMENT_BYTES = 64 << 20
MAX_MIME_DEPTH = 50
MAX_FIELDS = 200
MAX_FIELD_CHARACTERS = 1000


def too_large(source: str) -> InputError:
    return InputError(
        f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that one document may have; "
        "split it, or leave it out"
    )

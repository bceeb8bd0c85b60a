"""Sources to documents: files, folders, mail, mailboxes, lines and tables."""

from nbcli.readers.batches import batch_of
from nbcli.readers.options import ReadOptions
from nbcli.readers.reader import Reader

__all__ = ["ReadOptions", "Reader", "batch_of"]

"""A pretrained sentence encoder: find its files, check them, and turn texts into vectors."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array
from nbcli.documents import Batch, Progress, silently
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError, ModelError, NbError, require_extra
from nbcli.parallel import cores

# A vector's length. Its numbers are whole, so that their sums add and subtract exactly.
UNIT = 1024

_TOKENIZER = "tokenizer.json"
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 128
_MOST_CHARACTERS = 4000  # more than those tokens take
_TOKENS_IN_A_RUN = 256


class Encoder(NamedTuple):
    """Where an encoder's files are, and what they must be."""

    source: str  # a name on the Hugging Face hub, or a folder
    revision: str | None  # None for a folder
    network: str  # the ONNX file in it
    checksum: str = ""  # SHA-256, of that file followed by the tokenizer's

    def encoded(
        self, batch: Batch, jobs: int | None = 1, progress: Progress = silently
    ) -> ParsedBatch:
        """The documents with their vectors, which they keep wherever they are taken."""
        documents = batch if isinstance(batch, ParsedBatch) else ParsedBatch.of(batch)
        documents.vectors = self.vectors(documents, jobs, progress)
        return documents

    def vectors(self, batch: Batch, jobs: int | None = 1, progress: Progress = silently) -> Array:
        """A row for each document; those that the batch has, if it was encoded before."""
        if isinstance(batch, ParsedBatch) and batch.vectors is not None:
            return batch.vectors
        texts = [content.text.lstrip()[:_MOST_CHARACTERS] for content in batch.contents()]
        return _loaded(self).vectors(texts, jobs or cores(), progress)

    def files(self) -> tuple[bytes, bytes]:
        """The network and the tokenizer, from this machine alone."""
        names = self.network, _TOKENIZER
        folder, way_out = Path(self.source), "put it back, or train again"
        if self.revision:
            # The cache's layout is documented, and the hub's own look-up is slow to import.
            from huggingface_hub.constants import HF_HUB_CACHE

            cached = f"models--{self.source.replace('/', '--')}"
            folder = Path(HF_HUB_CACHE, cached, "snapshots", self.revision)
            fetch = f"hf download {self.source} {' '.join(names)} --revision {self.revision}"
            way_out = f"run {fetch} --force-download"
        try:
            network, tokenizer = ((folder / name).read_bytes() for name in names)
        except OSError as error:
            raise ModelError(f"the encoder {self.source} is missing; {way_out}") from error
        if self.checksum and _checksum(network, tokenizer) != self.checksum:
            raise ModelError(f"the encoder {self.source} has changed, by its checksum; {way_out}")
        return network, tokenizer


ENCODERS = {
    "english": Encoder(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "onnx/model_quantized.onnx",
        "6ea94d8f890e7e0ec326cd8e75eacdcbed9611a0c3d7cbff4e5eac08969213a8",
    )
}


def find_encoder(name: str) -> Encoder:
    """The encoder that `--encoder` names. This alone may download."""
    require_extra("encoder", "onnxruntime", "--encoder")
    if name not in ENCODERS and os.path.isdir(name):
        networks = [network for network in _NETWORKS if Path(name, network).is_file()]
        if not (networks and Path(name, _TOKENIZER).is_file()):
            raise InputError(f"{name}: no encoder; it needs model.onnx and {_TOKENIZER}")
        encoder = Encoder(os.path.abspath(name), None, networks[0])
    elif name in ENCODERS or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        encoder = _cached(name) or _downloaded(name)
    else:
        raise InputError(
            f"{name!r} is not an encoder; give {', '.join(ENCODERS)}, a folder, "
            "or a Hugging Face name such as OWNER/MODEL"
        )
    encoder = encoder._replace(checksum=_checksum(*encoder.files()))
    _loaded(encoder)  # One that does not work says so before the documents are read.
    return encoder


def _cached(name: str) -> Encoder | None:
    """One of nb's own, if it is whole in the cache, so that the hub need not hear of it."""
    with suppress(KeyError, ModelError):
        ENCODERS[name].files()
        return ENCODERS[name]
    return None


@cache
def _downloaded(name: str) -> Encoder:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    source, revision, _, checksum = ENCODERS.get(name, (name, None, "", ""))
    # Only an encoder that the user named can be private, and need their token.
    fetch = partial(hf_hub_download, source, token=False if name in ENCODERS else None)
    try:
        revision = Path(fetch(_TOKENIZER, revision=revision)).parent.name
        for network in _NETWORKS:
            with suppress(EntryNotFoundError):
                fetch(network, revision=revision)
                return Encoder(source, revision, network, checksum)
        cause = "it has no model.onnx"
    except Exception as error:  # of the hub, its HTTP library or the disk
        cause = str(error).strip().partition("\n")[0].rstrip(".")
    raise InputError(
        f"cannot fetch the encoder {source} from Hugging Face ({cause}); "
        "check the name and the network, or give --encoder a folder"
    )


def _checksum(network: bytes, tokenizer: bytes) -> str:
    return sha256(network + tokenizer).hexdigest()


class _Network:
    """It keeps no threads between calls, so a process that has one may fork."""

    def __init__(self, network: bytes, tokenizer: bytes) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the import starts reporting to Microsoft
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Its errors are raised as well.
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        # Such a network rounds to the range of its whole batch, so that a text's vector would
        # depend on its neighbours, and could never be subtracted again.
        self._takes_batches = b"DynamicQuantize" not in network
        editable = Tokenizer.from_str(tokenizer.decode())
        editable.padding, editable.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = editable.compile()
        self._width = self._run([self._ids("a")]).shape[1]

    def vectors(self, texts: Sequence[str], threads: int, progress: Progress) -> Array:
        """A row for each text, of zeros for a blank one."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        ids = [self._ids(text) if text else [] for text in places]
        runs = list(self._runs(ids))
        vectors = np.zeros((len(ids), self._width), np.int16)
        with ThreadPoolExecutor(threads) as pool:
            spread = pool.map if threads > 1 and len(runs) > 1 else map
            try:
                found = spread(lambda run: self._run([ids[place] for place in run]), runs)
                for done, (run, rows) in enumerate(zip(runs, found, strict=True)):
                    progress("encoding", done + 1, len(runs))
                    vectors[run] = rows
            finally:
                pool.shutdown(cancel_futures=True)
        return vectors[[places[text] for text in texts]]

    def _ids(self, text: str) -> list[int]:
        # A text that spells out a token such as [SEP] is still only text.
        valid = text.encode(errors="replace").decode()
        return self._tokenizer.encode(valid, encode_special_tokens=True).ids

    def _runs(self, ids: Sequence[list[int]]) -> Iterator[list[int]]:
        """Batches of texts of one length, which need no padding."""
        by_length = defaultdict(list)
        for place, tokens in enumerate(ids):
            by_length[len(tokens)].append(place)
        by_length.pop(0, None)
        for length, places in by_length.items():
            step = _TOKENS_IN_A_RUN // length if self._takes_batches else 1
            yield from (places[at : at + step] for at in range(0, len(places), step))

    def _run(self, ids: Sequence[list[int]]) -> Array:
        tokens = np.array(ids, np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
        inputs = {name: given.get(name, np.zeros_like(tokens)) for name in self._inputs}
        try:
            output = self._session.run(None, inputs)[0]
        except Exception as error:  # onnxruntime's have no other base
            raise ModelError(f"the encoder failed ({error}); train with another") from error
        # The mean over the tokens, unless the network has taken that itself.
        means = output.reshape(len(ids), -1, output.shape[-1]).mean(axis=1, dtype=float)
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        vectors: Array = np.rint(UNIT * means / np.maximum(lengths, 1e-12))
        return vectors


@lru_cache(maxsize=2)
def _loaded(encoder: Encoder) -> _Network:
    require_extra("encoder", "onnxruntime", "a model with an encoder")
    files = encoder.files()
    try:
        return _Network(*files)
    except Exception as error:
        raise NbError(f"{encoder.source}: not an encoder that nb can run ({error})") from error

"""What each step before the encoding detector is worth: python bench/decoding.py CORPORA"""

import csv
import subprocess
import sys
import time
from pathlib import Path

from nbcli.readers import text

SAMPLES = {"sms": ["cp1252"], "mr": ["cp1252"], "ukr": ["cp1251", "koi8-u"], "waimai": ["gb18030"]}
TEXTS, ASCII_LINES = 300, 200
FIRST_CALL = "import chardet; chardet.detect(b'Win \\xa35')"


def detector_alone(data):
    import chardet

    found = chardet.detect(data, include_encodings=text._DETECTED, compat_names=False)
    return found["encoding"] or "cp1252"


def texts_of(corpus):
    with open(Path(sys.argv[1], corpus, "train.csv"), newline="", encoding="utf-8") as file:
        return [row["text"] for row in csv.DictReader(file)]


def saved(texts, codec):
    """The first texts that need this encoding and fit it, each with its bytes."""
    pairs = ((each, each.encode(codec, "replace")) for each in texts if not each.isascii())
    return [(each, data) for each, data in pairs if data.decode(codec) == each][:TEXTS]


def seconds(code):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - start


def main():
    short = [
        p for name, codecs in SAMPLES.items() for c in codecs for p in saved(texts_of(name), c)
    ]
    start = "".join([each + "\n" for each in texts_of("sms") if each.isascii()][:ASCII_LINES])
    kinds = {
        "short texts in old encodings": short,
        f"the same after {ASCII_LINES} ASCII lines": [
            (start + each, start.encode() + data) for each, data in short
        ],
        "the same in UTF-8": [(each, each.encode()) for each, _ in short],
    }
    detector_alone(b"Win \xa35")
    for kind, pairs in kinds.items():
        for name, detect in ("nb", text.encoding_of), ("chardet alone", detector_alone):
            began = time.process_time()
            wrong = sum(data.decode(detect(data), "replace") != each for each, data in pairs)
            cost = (time.process_time() - began) / len(pairs) * 1e6
            print(f"{kind}, {name}: {wrong} of {len(pairs)} misread, {cost:.0f} µs each")
    loading = min(seconds(FIRST_CALL) for _ in range(5)) - min(seconds("") for _ in range(5))
    print(f"loading chardet: {loading * 1000:.0f} ms")


if __name__ == "__main__":
    main()

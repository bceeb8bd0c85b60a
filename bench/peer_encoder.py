"""The sentence-transformers script that nb's encoder is timed against, on the same network.

peer_encoder.py train|classify MODEL CSV
"""

import csv
import pickle
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression


def main(work, model, table):
    with open(table, newline="", encoding="utf-8") as file:
        labels, texts = zip(*list(csv.reader(file))[1:], strict=True)
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    encoder.max_seq_length = 128  # as nb reads
    vectors = encoder.encode(list(texts))
    if work == "train":
        regression = LogisticRegression(C=10, max_iter=1000).fit(vectors, labels)
        Path(model).write_bytes(pickle.dumps(regression))
    else:
        print(*pickle.loads(Path(model).read_bytes()).predict(vectors), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

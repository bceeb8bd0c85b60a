"""The scikit-learn scripts that nb is timed against.

peer_sklearn.py text MODEL FOLDER     train on class folders
peer_sklearn.py classify MODEL FILE
peer_sklearn.py table MODEL CSV       train on numbers and categories
"""

import pickle
import sys
from pathlib import Path


def text(model, folder):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    files = sorted(folder.glob("*/*"))
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    pipeline.fit([f.read_text("latin-1") for f in files], [f.parent.name for f in files])
    model.write_bytes(pickle.dumps(pipeline))


def classify(model, file):
    print(pickle.loads(model.read_bytes()).predict_proba([file.read_text("latin-1")]))


def table(model, file):
    import pandas as pd
    from sklearn.naive_bayes import CategoricalNB, GaussianNB
    from sklearn.preprocessing import OrdinalEncoder

    rows = pd.read_csv(file)
    labels, numbers, encoder = rows.pop("label"), rows.select_dtypes("number"), OrdinalEncoder()
    categories = encoder.fit_transform(rows.drop(columns=numbers.columns))
    parts = encoder, CategoricalNB().fit(categories, labels), GaussianNB().fit(numbers, labels)
    model.write_bytes(pickle.dumps(parts))


if __name__ == "__main__":
    {"text": text, "classify": classify, "table": table}[sys.argv[1]](*map(Path, sys.argv[2:]))

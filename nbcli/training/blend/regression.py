"""A softmax regression with a ridge penalty, fitted by Newton's method."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Floats, Indexes, softmax

_MOST_STEPS = 30
_SETTLED = 0.02  # nats of the whole sample's loss
_NEGLIGIBLE = 3e-4  # a class this unlikely adds nothing worth computing to the curvature
_MOST_CURVATURE_ROWS = 40_000
_MOST_BIASES = 300  # past this many classes they are too rare, and too costly, for a bias each
_BIAS_PENALTY = 1.0
_MOST_OPTIMISM = 2.0  # nats


def fit_softmax(
    scores: Floats, classes: Indexes, weights: Floats, offsets: Floats, penalties: Floats
) -> tuple[Floats, Floats, Floats]:
    """Factors and class biases, both drawn towards zero, that improve on `offsets`; and the
    optimism of each document's scores, which to first order is what leaving it out would remove.

    `scores` is documents by classes by members, and `offsets` documents by classes.
    """
    documents, class_count, members = scores.shape
    biases = class_count if class_count <= _MOST_BIASES else 0
    penalties = np.append(penalties, np.full(biases, _BIAS_PENALTY))
    flat, truth = scores.reshape(-1, members), (np.arange(documents), classes)

    def assess(guess: Floats) -> tuple[float, Floats]:
        logits = offsets + (flat @ guess[:members].astype(flat.dtype)).reshape(offsets.shape)
        logits[:, :biases] += guess[members:]
        logits -= logits.max(axis=1, keepdims=True)
        surprise = np.log(np.exp(logits).sum(axis=1)) - logits[truth]
        return float(weights @ surprise + penalties @ guess**2 / 2), softmax(logits)

    guess = np.zeros(members + biases)
    loss, chances = assess(guess)
    for _ in range(_MOST_STEPS):
        errors = chances.copy()
        errors[truth] -= 1
        errors *= weights[:, None]
        slope = np.append(errors.ravel().astype(flat.dtype) @ flat, errors.sum(axis=0)[:biases])
        curvature = _curvature(scores, chances, weights, biases) + np.diag(penalties)
        step = np.linalg.solve(curvature, slope + penalties * guess)
        for length in 0.5 ** np.arange(12):
            new_loss, new_chances = assess(guess - length * step)
            if new_loss <= loss:
                break
        else:
            break
        gain, guess, loss, chances = loss - new_loss, guess - length * step, new_loss, new_chances
        if gain < _SETTLED:
            break
    errors = errors.astype(flat.dtype)
    pulls = np.hstack([(errors[:, None, :] @ scores)[:, 0], errors[:, :biases]])
    moves = -pulls @ np.linalg.inv(curvature).astype(flat.dtype)
    optimism = (scores @ moves[:, :members, None])[:, :, 0]
    optimism[:, :biases] += moves[:, members:]
    # First order overshoots without bound for a document that is alone in having some member.
    optimism /= np.maximum(np.abs(optimism).max(axis=1, keepdims=True) / _MOST_OPTIMISM, 1)
    return guess[:members], guess[members:] if biases else np.zeros(class_count), optimism


def _curvature(scores: Floats, chances: Floats, weights: Floats, biases: int) -> Floats:
    """The weighted covariance, under `chances`, of the members and of the class indicators."""
    # Roughly right is enough here, so some of the documents will do.
    stride = 1 + np.count_nonzero(chances > _NEGLIGIBLE) // _MOST_CURVATURE_ROWS
    scores, chances = scores[::stride], chances[::stride].astype(scores.dtype)
    weights = (weights[::stride] * stride).astype(scores.dtype)
    expected = (chances[:, None, :] @ scores)[:, 0]
    in_doubt = chances.max(axis=1, keepdims=True) < 1 - _NEGLIGIBLE
    documents, classes = ((chances > _NEGLIGIBLE) & in_doubt).nonzero()
    deviations = np.hstack(
        [scores[documents, classes] - expected[documents], -chances[documents, :biases]]
    )
    if biases:
        deviations[np.arange(len(classes)), scores.shape[2] + classes] += 1
    deviations *= np.sqrt(chances[documents, classes] * weights[documents])[:, None]
    curvature: Floats = deviations.T @ deviations
    return curvature

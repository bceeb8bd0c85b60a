"""`nb serve`: what each command of SpamAssassin's spamd protocol gets for an answer."""

from __future__ import annotations

import math
import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbcli import api, store
from nbcli.decision import thresholds
from nbcli.delivery.spamd.protocol import PONG, Refusal, Request, expanded, reply
from nbcli.delivery.telling import telling
from nbcli.documents.labels import find_class
from nbcli.errors import InputError, NbError
from nbcli.model import Model
from nbcli.readers.batches import MessagesParcel
from nbcli.readers.mail.stamp import SPAM_FIELDS, with_verdict, without_verdicts
from nbcli.results import Explanation, Result

# Scoring it imports and fills whatever a real message would otherwise wait for.
_REHEARSAL = b"From: a@example.org\nContent-Type: text/html\n\n<p>Hello there</p>\n"
# Where spamc takes the body to start, when it joins that to the answer to HEADERS.
_BODY_START = re.compile(rb"\r\n\r\n|\n\n")
# SpamAssassin's scale, by which mail servers decide: the points of a verdict and of certainty.
_VERDICT_POINTS, _CERTAIN_POINTS, _MOST_POINTS = 5, 12, 50
_CERTAIN = 0.9999


class Policy(NamedTuple):
    model_path: str
    threshold: Sequence[str]
    spam: str
    ham: str | None
    allow_learn: bool


class _Loaded(NamedTuple):
    model: Model
    spam: str  # as the model spells it
    level: float  # the threshold for that


class Answerer:
    """One thread may learn while another asks."""

    def __init__(
        self,
        policy: Policy,
        report: Callable[[Explanation], bytes],
        complain: Callable[[str], None],
    ) -> None:
        self._policy, self._report, self._complain = policy, report, complain
        # Scoring and learning keep caches, and take turns. Nothing waits while it holds this.
        self._turn = threading.Lock()
        self._stamp = store.stamp(policy.model_path)
        self._loaded = self._load()
        if policy.allow_learn:
            self._ham(self._loaded.model)

    def __call__(self, request: Request) -> bytes:
        try:
            match request.command:
                case "PING":
                    return PONG
                case "SKIP":
                    return b""
                case "TELL":
                    return self._learn(request)
            with self._turn:
                return self._check(request, self._current())
        except InputError as error:
            raise Refusal(os.EX_DATAERR, str(error).removeprefix("-: ")) from error

    def _check(self, request: Request, loaded: _Loaded) -> bytes:
        original = expanded(request)
        message, threshold = without_verdicts(original), self._policy.threshold
        result = loaded.model.classify(message, threshold)
        is_spam, points = result.verdict == loaded.spam, _points(result, loaded)
        spam = f"Spam: {is_spam} ; {points:.1f} / {_VERDICT_POINTS:.1f}"
        match request.command:
            case "CHECK":
                return reply(spam)
            case "PROCESS" | "HEADERS":
                status = f"score={points:.1f} required={_VERDICT_POINTS:.1f}"
                status += " tests=NB_SPAM" * is_spam  # so that cron does not learn from it
                fields = [f"X-Spam-Status: {'Yes' if is_spam else 'No'}, {status}"]
                # spamass-milter takes any X-Spam-Flag at all for a yes.
                fields += ["X-Spam-Flag: YES"] * is_spam
                body = with_verdict(without_verdicts(message, SPAM_FIELDS), result, fields)
                if request.command == "HEADERS" and (start := _BODY_START.search(original)):
                    body = body.removesuffix(original[start.end() :])
            case "SYMBOLS":
                body = b"NB_" + re.sub(r"\W", "_", result.verdict.upper()).encode()
            case "REPORT_IFSPAM" if not is_spam:
                body = b""
            case _:
                body = self._report(loaded.model.explain(message, threshold=threshold))
        # Clients of before 1.3, such as Exim, expect a length only with a whole message.
        if request.version < 1.3 and request.command != "PROCESS":
            return reply(spam, body=body)
        return reply(f"Content-length: {len(body)}", spam, body=body)

    def _learn(self, request: Request) -> bytes:
        if not self._policy.allow_learn:
            raise Refusal(os.EX_NOPERM, "learning is off; start nb serve with --allow-learn")
        sets, removes = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
        kind = request.headers.get("message-class")
        if sets and (removes or kind not in ("spam", "ham")):
            raise Refusal(os.EX_USAGE, "Set needs a Message-class of spam or ham, and no Remove")
        if not (sets or removes):
            return reply()
        path, message = self._policy.model_path, without_verdicts(expanded(request))
        label = self._loaded.spam if kind == "spam" else self._ham(self._loaded.model)
        with (
            telling(path, None if removes else label, "spamc -L", self._complain) as parcels,
            api.editing(path) as model,
            self._turn,
        ):
            before = model.data
            if removes:
                model.forget(message, jobs=1)
            else:
                model.learn(label, message, jobs=1)
            if parcels is not None:
                parcels.append(MessagesParcel([message], ["-"], None, len(message)))
        if model.data is before:
            return reply()
        return reply("DidSet: local" if sets else "DidRemove: local")

    def _ham(self, model: Model) -> str:
        others = [label for label in model.labels if label != self._loaded.spam]
        if self._policy.ham is None and len(others) <= 1:
            return others[0] if others else "ham"
        way_out = "Name the class for good mail with --ham."
        return model.labels[find_class(self._policy.ham or "ham", model.labels, way_out)]

    def _current(self) -> _Loaded:
        if (stamp := store.stamp(self._policy.model_path)) != self._stamp:
            self._stamp = stamp
            try:
                self._loaded = self._load()
            except NbError as error:
                self._complain(f"still serving the previous model: {error}")
        return self._loaded

    def _load(self) -> _Loaded:
        model = api.load(self._policy.model_path)
        # In memory the counts are quicker, and safe from whatever happens to the file.
        for table in model.data.counts.features.table, model.data.fitted:
            if table is not None:
                len(table.cells)
        model.classify(_REHEARSAL)
        spam = find_class(self._policy.spam, model.labels, "Name the class for spam with --spam.")
        levels = thresholds(self._policy.threshold, model.labels)
        return _Loaded(model, model.labels[spam], levels.item(spam))


def _points(result: Result, loaded: _Loaded) -> float:
    """In step with the log odds. Some clients compare the points themselves, so they agree with
    the verdict.
    """
    level = _log_odds(loaded.level)
    certain = max(_log_odds(_CERTAIN), level + math.log(10))
    way = (_log_odds(result.probabilities[loaded.spam]) - level) / (certain - level)
    points = _VERDICT_POINTS + way * (_CERTAIN_POINTS - _VERDICT_POINTS)
    if result.verdict == loaded.spam:
        return min(max(points, _VERDICT_POINTS), _MOST_POINTS)
    return min(max(points, -_MOST_POINTS), _VERDICT_POINTS - 0.1)


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-15) / max(1 - probability, 1e-15))

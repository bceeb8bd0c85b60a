"""`nb serve`: what each command of SpamAssassin's spamd protocol gets for an answer."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbcli import api, store
from nbcli.decision import thresholds
from nbcli.delivery.spamd.protocol import PONG, Refusal, Request, expanded, reply
from nbcli.documents.labels import find_class
from nbcli.errors import InputError, NbError
from nbcli.model import Model
from nbcli.readers.mail.stamp import with_verdict, without_verdicts
from nbcli.results import Explanation, Result

# Scoring it imports and fills whatever a real message would otherwise wait for.
_REHEARSAL = b"From: a@example.org\nContent-Type: text/html\n\n<p>Hello there</p>\n"
# Where spamc takes the body to start, when it joins that to the answer to HEADERS.
_BODY_START = re.compile(rb"\r\n\r\n|\n\n")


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
    """Safe to call from many threads."""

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
        spam = _spam_header(result, loaded)
        match request.command:
            case "CHECK":
                return reply(spam)
            case "PROCESS" | "HEADERS":
                body = with_verdict(message, result)
                if request.command == "HEADERS" and (start := _BODY_START.search(original)):
                    body = body.removesuffix(original[start.end() :])
            case "SYMBOLS":
                body = b"NB_" + re.sub(r"\W", "_", result.verdict.upper()).encode()
            case "REPORT_IFSPAM" if result.verdict != loaded.spam:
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
        with api.editing(self._policy.model_path) as model, self._turn:
            before, message = model.data, without_verdicts(expanded(request))
            if removes:
                model.forget(message, jobs=1)
            else:
                label = self._policy.spam if kind == "spam" else self._ham(model)
                model.learn(label, message, jobs=1)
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


def _spam_header(result: Result, loaded: _Loaded) -> str:
    """In percent. Some clients compare the numbers themselves, so those agree with the verdict."""
    is_spam = result.verdict == loaded.spam
    score, level = 100 * result.probabilities[loaded.spam], round(100 * loaded.level, 1)
    return f"Spam: {is_spam} ; {score if is_spam else min(score, level - 0.1):.1f} / {level:.1f}"

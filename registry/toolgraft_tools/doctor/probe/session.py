"""Sends the probe's requests to a server: one for its models and at most six chat requests."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft_tools.chat_replies import objects_in
from toolgraft_tools.doctor.probe import chat
from toolgraft_tools.doctor.probe.chat import Exchange, Question, Reply, Unreadable, json_object
from toolgraft_tools.doctor.probe.connection import Connection, Rejected
from toolgraft_tools.doctor.probe.reply_checks import Symptom


@dataclass(frozen=True)
class ServedModel:
    id: str
    root: str = ""
    """The path or id that it was loaded from, which a served name may hide."""
    owner: str = ""
    """Engines put their own name here."""
    max_tokens: int = chat.MAX_TOKENS


class Session:
    def __init__(self, connection: Connection, report: Callable[[str], None]) -> None:
        self.exchanges: list[Exchange] = []
        self.failures: list[tuple[Symptom, str]] = []
        """Each failure, with the label of its request."""
        self.notes: list[str] = []
        self._connection = connection
        self._shown = connection.address.shown
        self._report = report

    def find_model(self, wanted: str | None) -> ServedModel:
        address = self._connection.address
        self._report(f"Asking {address} for its models")
        try:
            listed = objects_in(json_object(self._connection.send("models")).get("data"))
        except Unreadable as error:
            raise self._no_chat_server("models", error) from None
        except Rejected as error:
            if not (wanted and error.status in (404, 405)):
                raise
            listed = []  # some gateways forward only chat requests
        models = {entry["id"]: entry for entry in listed if isinstance(entry.get("id"), str)}
        if not models:
            if wanted:
                return ServedModel(wanted)
            raise ToolgraftError(f"{address} lists no model; give one with --model.")
        names = self._shown(", ".join(models))
        if wanted and wanted not in models and len(models) > 1:
            raise UsageError(f"The server has no model {wanted}; choose from {names}.")
        entry = models.get(wanted) or next(iter(models.values()))
        if wanted != entry["id"] and (wanted or len(models) > 1):
            self.notes.append(f"The server has {names}; {self._shown(entry['id'])} was probed.")
        context = entry.get("max_model_len")
        room = context // 2 if isinstance(context, int) and context > 1 else chat.MAX_TOKENS
        root, owner = (str(entry.get(key) or "") for key in ("root", "owned_by"))
        return ServedModel(entry["id"], root, owner, min(room, chat.MAX_TOKENS))

    def ask_all(self, model: ServedModel) -> None:
        """Send every question. Raises only if the first fails; a later failure is a finding."""
        try:
            for streamed in (False, True):
                self._ask(model, chat.PLAIN, streamed)
            for streamed in (False, True):
                first = self._ask(model, chat.FIRST_CALL, streamed)
                if first and _can_continue(first):
                    self._ask(model, chat.second_call(first), streamed, first)
                elif not first and self.failures[-1][0].code == "tools-refused":
                    self._ask(model, chat.UNPARSED_CALL, streamed)
        except _Unreachable:
            self.notes.append("The probe stopped at the request that failed.")

    def _ask(
        self, model: ServedModel, question: Question, streamed: bool, earlier: Reply | None = None
    ) -> Reply | None:
        label = question.label_when(streamed)
        self._report(f"Probing with {label}")
        request = question.request(model.id, streamed, model.max_tokens)
        try:
            reply = Reply.read(self._connection.send("chat/completions", request), streamed)
        except Unreadable as error:
            if not self.exchanges:
                raise self._no_chat_server("chat/completions", error) from None
            symptom = Symptom("request-failed", f"The server sent {self._shown(str(error))}")
        except ToolgraftError as error:
            if not self.exchanges:
                raise
            if not isinstance(error, Rejected):
                symptom = Symptom("request-failed", str(error).rpartition("; ")[0])
                self.failures.append((symptom, label))
                raise _Unreachable from None
            if question is chat.UNPARSED_CALL:
                return None
            symptom = _rejection(error, question)
        else:
            self.exchanges.append(Exchange(question, reply, earlier))
            return reply
        self.failures.append((symptom, label))
        return None

    def _no_chat_server(self, endpoint: str, error: Unreadable) -> ToolgraftError:
        return ToolgraftError(
            f"{self._connection.address}/{endpoint} sent {self._shown(str(error))}; "
            "check that the URL points to an OpenAI-compatible server."
        )


class _Unreachable(Exception):
    """The server stopped responding, so more requests would only wait just as long."""


def _can_continue(reply: Reply) -> bool:
    """Whether a client could answer the reply's calls."""
    return bool(reply.calls) and all(call.id and call.values is not None for call in reply.calls)


def _rejection(error: Rejected, question: Question) -> Symptom:
    detail = f"HTTP {error.status}: {error.reason}".removesuffix(": ")
    is_about_tools = error.status in (400, 422) and re.search("tool", error.reason, re.IGNORECASE)
    if question is chat.FIRST_CALL and is_about_tools:
        return Symptom("tools-refused", f"The server rejects requests with tools, with {detail}")
    return Symptom("request-failed", f"The server returned {detail}")

"""The two ways in which a request ends early. Neither ever holds a client's credentials."""

import json

Headers = list[tuple[str, str]]


class Failure(Exception):
    """The proxy's own error. The message is a sentence for the client."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    @property
    def body(self) -> bytes:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        error = {"message": f"toolgraft proxy: {self}", "type": kind, "code": self.code}
        return json.dumps({"error": error | {"param": None}}).encode()


class Refusal(Exception):
    """The upstream's own error, which the client gets unchanged."""

    def __init__(self, status: int, headers: Headers, body: bytes) -> None:
        super().__init__(f"HTTP status {status}")
        self.status, self.headers, self.body = status, headers, body


def is_about_the_request(error: Failure | Refusal) -> bool:
    """Whether the same request would fail again. A template's own error can have status 500."""
    return error.status in (400, 422, 500)


def unreadable(what: str) -> Failure:
    return Failure(502, "upstream_unreadable", f"The upstream sent {what}; check its log.")

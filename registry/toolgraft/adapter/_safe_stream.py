"""A stream for use in a server, where a bug in a detector must not lose the client's response."""

import logging
from typing import Any

from toolgraft._events import Event
from toolgraft.grammar import Stream

logger = logging.getLogger("toolgraft")
_FAILURE = "A toolgraft detector failed, so the rest of this response is sent as plain content."


class SafeStream(Stream):
    def __init__(self, *detectors: Any, **options: Any) -> None:
        try:
            super().__init__(*detectors, **options)
        except Exception:
            logger.exception(_FAILURE)
            super().__init__(None, None)

    def _failed(self, error: Exception) -> list[Event]:
        logger.error(_FAILURE, exc_info=error)
        return self._abandon()

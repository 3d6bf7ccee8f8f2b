"""A stream for use inside a server, where a detector's bug must not cost the client its answer."""

import logging
from typing import Any

from toolgraft._events import Event
from toolgraft.grammar import Stream

logger = logging.getLogger("toolgraft")
_COMPLAINT = "A toolgraft detector failed, so the rest of this answer goes out as plain content."


class SafeStream(Stream):
    def __init__(self, *detectors: Any, **options: Any) -> None:
        try:
            super().__init__(*detectors, **options)
        except Exception:
            logger.exception(_COMPLAINT)
            super().__init__(None, None)

    def _failed(self, error: Exception) -> list[Event]:
        logger.error(_COMPLAINT, exc_info=error)
        return self._abandon()

"""What an adapter does as its engine builds a serving object."""

import logging
from collections.abc import Sequence

from toolgraft.adapter._grafts import Graft
from toolgraft.adapter._history_fixer import HistoryFixer
from toolgraft.adapter._metrics import start_counters
from toolgraft.adapter._settings import settings
from toolgraft.adapter._startup import refuse
from toolgraft.adapter._wrap import engine_logger


def start_serving(engine: str, grafts: Sequence[Graft]) -> HistoryFixer | None:
    """Start the counters. Returns what fixes histories, unless they are to be kept."""
    # An engine may configure only its own loggers, and then ours would print nothing.
    logging.getLogger("toolgraft").parent = engine_logger(engine)
    if grafts and settings().shadow:
        refuse("TOOLGRAFT_SHADOW is for a server with stock parsers; unset it to use a graft.")
    if grafts:
        start_counters(graft.format for graft in grafts)
    return HistoryFixer(grafts) if grafts and settings().fixes_history else None


def start_shadow(engine: str) -> None:
    start_serving(engine, ())
    start_counters([format := settings().shadow or ""], is_shadow=True)
    engine_logger(engine).info("toolgraft is parsing as %s in shadow mode", format)

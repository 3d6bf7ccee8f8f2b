"""What may be left lying around a call: closers that are doubled, stray, cut or misspelt."""

from collections.abc import Iterable, Iterator

from toolgraft.grammar._ahead import Ahead
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import literal, repeated, sequence
from toolgraft.grammar._slips import CUT, STRANGE, Slip, nearest, stands_alone

MAX_DEBRIS = 8
"""The most pieces in a row."""
_OTHER_CLOSER = sequence(literal(["</"]), repeated(r"[^\s<>]", 1, 64), literal(">"))
_BRACKETS = repeated(r"[}\]),;]", 1, MAX_DEBRIS)


class Debris:
    def __init__(
        self, detector: ToolCallDetector, closers: Iterable[str] = (), others: Iterable[str] = ()
    ) -> None:
        """A body may add closers of a call, and other markers."""
        every = (*detector.call.closers, *detector.outer.closers, *closers)
        # A fence closes only the call that it opened.
        self.closers = {closer for closer in every if not closer.startswith("`")}
        self._markers = sorted({*self.closers, *detector.body.markers, *others})
        self._known = Markers([*detector.markers, *self._markers])
        self._initials = {marker[0] for marker in self._markers}

    def pieces(self, ahead: Ahead, at: int) -> Iterator[Slip]:
        """Those that stand in a row from here. One that is none of the format's has no marker."""
        for _ in range(MAX_DEBRIS):
            if (piece := self._piece(ahead, ahead.past_space(at))) is None:
                return
            yield piece
            at = piece.end

    def _piece(self, ahead: Ahead, at: int) -> Slip | None:
        char = ahead.char(at)
        if char in self._initials:
            intact = ahead.match(self._known, at)
            slips = [
                slip
                for slip in nearest(ahead, self._markers, at)
                if _is_debris(ahead, slip, at, intact.end() if intact else at)
            ]
            if slips:
                # A short marker may be the start of a long one that is damaged.
                return min(slips, key=lambda slip: (CUT < slip.cost != STRANGE, -slip.end))
            if intact:
                return None
        other = ahead.match(_OTHER_CLOSER if char == "<" else _BRACKETS, at)
        return Slip(STRANGE, other.end(), "") if other else None


def _is_debris(ahead: Ahead, slip: Slip, start: int, intact_end: int) -> bool:
    """`intact_end` is that of any marker of the format that stands there undamaged."""
    if not slip.cost:
        return slip.end >= intact_end
    if slip.end <= intact_end or (intact_end > start and slip.cost == STRANGE):
        return False
    is_a_sign = slip.end - start < 3 and (slip.cost != CUT or ahead.char(slip.end) == " ")
    return stands_alone(ahead, slip) and not is_a_sign

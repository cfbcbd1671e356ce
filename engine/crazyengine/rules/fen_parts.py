"""Taking the pockets and the counters of checks out of a FEN, which leaves a FEN of chess."""

import re
from typing import NamedTuple

_POCKETS = re.compile(r"((?:[^/ ]+/){7}[^/[ ]+)(?: ?\[([^]]*)\]|/(\S*))?(.*)")
_COUNTERS = re.compile(r" (\+?)([0-9]+)\+([0-9]+)(?= |$)")


class FenParts(NamedTuple):
    chess_fen: str
    pockets: str  # White's pieces are in upper case.
    counters: tuple[int, int] | None  # White's comes first.
    counts_given_checks: bool  # Lichess writes "+1+0" for those given, and engines "2+3" for those left.

    def checks_left(self, at_start: tuple[int, int]) -> tuple[int, int]:
        if self.counters is None:
            return at_start
        if self.counts_given_checks:
            return at_start[0] - self.counters[0], at_start[1] - self.counters[1]
        return self.counters


def split_fen(fen: str) -> FenParts:
    """Raises ValueError if the FEN has no eight ranks, or something else than pieces in its pockets."""
    found = _POCKETS.fullmatch(" ".join(fen.split()))
    if not found:
        raise ValueError(f"expected 8 rows in position part of fen: {fen!r}")
    placement, in_brackets, in_ninth_rank, fields = found.groups("")
    pockets = (in_brackets + in_ninth_rank).replace("-", "")
    if pockets.strip("pnbrqkPNBRQK"):
        raise ValueError(f"invalid pocket in fen: {fen!r}")
    counted = _COUNTERS.search(fields)
    if not counted:
        return FenParts(placement + fields, pockets, None, False)
    counters = (int(counted[2]), int(counted[3]))
    return FenParts(placement + _COUNTERS.sub("", fields, count=1), pockets, counters, bool(counted[1]))

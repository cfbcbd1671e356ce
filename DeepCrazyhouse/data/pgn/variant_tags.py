"""What a Variant tag means."""

import collections
import re
from typing import NamedTuple

import chess.variant

from crazyengine.rules.variants import VARIANTS

UNTAGGED = ""
UNKNOWN = "?"
_CHESS960 = re.compile(r"(chess)? ?960|fischer? ?r?andom( chess)?|freestyle( chess)?|wild/fr|frc")


class TaggedVariant(NamedTuple):
    name: str  # python-chess's UCI name, UNTAGGED or UNKNOWN
    chess960: bool


def read_variant_tag(value: str) -> TaggedVariant:
    """Read a tag's value. Chess960 may be named alone or beside another variant, as in "crazyhouse 960"."""
    chess960 = bool(_CHESS960.search(value.lower()))
    rules_name = _CHESS960.sub("", value.lower()).strip()
    if rules_name in ("", "?", "-"):
        return TaggedVariant(name="chess" if chess960 else UNTAGGED, chess960=chess960)
    try:
        board_class = chess.variant.find_variant(rules_name)
    except ValueError:
        return TaggedVariant(name=UNKNOWN, chess960=False)
    return TaggedVariant(name=str(board_class.uci_variant), chess960=chess960)


def commonest_variant(games: list[tuple[str, bool]]) -> str:
    """Return the commonest supported variant. Each game is given as its Variant tag and whether it has a drop."""
    counts: collections.Counter[str] = collections.Counter()
    for tag, has_drop in games:
        name = read_variant_tag(tag).name
        if name == UNTAGGED:
            name = "crazyhouse" if has_drop else "chess"
        counts[name] += 1
    return next((name for name, _ in counts.most_common() if name in VARIANTS), "chess")

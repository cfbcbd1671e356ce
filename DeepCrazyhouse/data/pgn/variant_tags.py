"""What a Variant tag means."""

import collections
import re
from typing import NamedTuple

import chess.variant

from crazyengine.rules.variants import VARIANTS

UNTAGGED, UNKNOWN = "", "?"
_RANDOM_START = re.compile(r"(chess)? ?960|fischer? ?r?andom( chess)?|freestyle( chess)?|wild/fr|frc")


class TaggedVariant(NamedTuple):
    name: str  # python-chess's UCI name, UNTAGGED or UNKNOWN
    chess960: bool


def read_variant_tag(value: str) -> TaggedVariant:
    base, random_starts = _RANDOM_START.subn("", value.lower())
    if base.strip() in ("", "?", "-"):
        return TaggedVariant("chess" if random_starts else UNTAGGED, bool(random_starts))
    try:
        return TaggedVariant(str(chess.variant.find_variant(base.strip()).uci_variant), bool(random_starts))
    except ValueError:
        return TaggedVariant(UNKNOWN, False)


def commonest_variant(games: list[tuple[str, bool]]) -> str:
    """The commonest supported variant among (Variant tag, has a drop) pairs."""
    counts = collections.Counter(
        read_variant_tag(tag).name or ("crazyhouse" if has_drop else "chess") for tag, has_drop in games
    )
    return next((name for name, _ in counts.most_common() if name in VARIANTS), "chess")

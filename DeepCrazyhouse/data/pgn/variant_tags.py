"""What a Variant tag means, and what an Event tag says of the variant."""

import re
from typing import NamedTuple

from crazyengine.rules.lookup import known_variant
from crazyengine.rules.variants import VARIANTS

UNTAGGED = ""
UNKNOWN = "?"
_CHESS960 = re.compile(r"(chess)? ?960|fischer? ?r?andom( chess)?|freestyle( chess)?|wild/fr|frc")
_CHESS_FROM_A_POSITION = re.compile(r"odds( ?chess)?|from ?position")
_EVENT_OF_A_SERVER = re.compile(r"\b(?:rated|unrated|casual) (?P<variant>[\w -]{1,20}?) (?:game|match|tournament)\b")


class TaggedVariant(NamedTuple):
    name: str  # a variant's name, UNTAGGED or UNKNOWN
    chess960: bool


def read_variant_tag(value: str) -> TaggedVariant:
    """Read a tag's value. Chess960 may be named alone or beside another variant, as in "crazyhouse 960"."""
    if "960" in value and (named := known_variant(value)):
        return TaggedVariant(name=named.name, chess960=False)
    chess960 = bool(_CHESS960.search(value.lower()))
    rules_name = _CHESS960.sub("", value.lower()).strip()
    if rules_name in ("", "?", "-"):
        return TaggedVariant(name="chess" if chess960 else UNTAGGED, chess960=chess960)
    if _CHESS_FROM_A_POSITION.fullmatch(rules_name):
        return TaggedVariant(name="chess", chess960=chess960)
    variant = known_variant(rules_name)
    return TaggedVariant(name=variant.name, chess960=chess960) if variant else TaggedVariant(UNKNOWN, chess960=False)


def may_name_variant(events: bytes) -> bool:
    """Return False if `variant_of_event` would find nothing in any of these Event tags."""
    events = events.lower()
    return b"rated " in events or b"casual " in events


def variant_of_event(event: str) -> str | None:
    """Return the variant other than chess that an Event tag names in the words of FICS or Lichess, or None."""
    match = _EVENT_OF_A_SERVER.search(event.lower())
    name = read_variant_tag(match["variant"]).name if match else None
    return name if name in VARIANTS and name != "chess" else None

"""Noticing that a book or a puzzle file was made for another variant than the one that is played."""

from DeepCrazyhouse.progress import log


def apparent_variant(fen: str, expected: str) -> str:
    """The variant that a FEN seems to be written for. This is `expected` unless something in the FEN contradicts it."""
    pieces, *other_fields = fen.replace(" [", "[").split() or [""]
    has_pocket = "[" in pieces or pieces.count("/") == 8  # A pocket is written in brackets or as a ninth rank.
    if has_pocket:
        return "crazyhouse"
    has_check_counter = any("+" in field for field in other_fields)
    if has_check_counter:
        return "3check"

    castling_rights = other_fields[1] if len(other_fields) > 1 else "-"
    contradicts = {
        "crazyhouse": True,  # The FEN has no pocket.
        "3check": True,  # The FEN has no check counter.
        "antichess": castling_rights != "-",
        "horde": "K" in pieces and "k" in pieces,
        "racingkings": "p" in pieces.lower(),
    }
    return "chess" if contradicts.get(expected) else expected


def warn_if_other_variant(file: str, apparent_variants: list[str], expected: str) -> None:
    """Warn if none of a file's entries looks like the variant that is played."""
    if apparent_variants and expected not in apparent_variants:
        commonest = max(sorted(set(apparent_variants)), key=apparent_variants.count)
        log.warning("%s looks like %s, but is read as %s.", file, commonest, expected)

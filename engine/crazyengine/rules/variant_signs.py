"""What a game shows of its variant, where nobody has named that."""


def shown_variant(fen: str = "", has_drop: bool = False) -> str | None:
    """Return the variant that a game's drops or the FEN of its start prove, or None if they prove none."""
    pieces, *other_fields = fen.replace(" [", "[").split() or [""]
    has_pocket = "[" in pieces or pieces.count("/") == 8  # A pocket is written in brackets or as a ninth rank.
    if has_pocket or has_drop:
        return "crazyhouse"
    has_check_counter = any("+" in field for field in other_fields)
    return "3check" if has_check_counter else None

"""Noticing that a book or a puzzle file was made for another variant than the one that is played."""

from DeepCrazyhouse.progress import log


def warn_if_other_variant(file: str, apparent_variants: list[str], expected: str) -> None:
    """Warn if none of a file's entries looks like the variant that is played."""
    if apparent_variants and expected not in apparent_variants:
        commonest = max(sorted(set(apparent_variants)), key=apparent_variants.count)
        log.warning("%s looks like %s, but is read as %s.", file, commonest, expected)

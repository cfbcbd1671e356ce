"""Decoding users' files. No function here fails, whatever the bytes."""

import codecs
import itertools
import json
import unicodedata
from collections.abc import Iterator

from bs4 import UnicodeDammit


def decode_text(raw: bytes) -> str:
    """Decode PGN, EPD or CSV. PGN is Latin-1 by its standard, and mostly UTF-8 in practice."""
    if raw.isascii():  # Filters decode thousands of tags for each chunk, and this is far quicker.
        return raw.decode()
    return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def decode_chinese(raw: bytes) -> str:
    """Decode as UTF-8 or as GBK, whichever leaves fewer stray bytes."""
    candidates = (raw.decode(encoding, errors="replace") for encoding in ("utf-8", "gb18030"))
    return min(candidates, key=lambda text: text.count("\ufffd"))


def decode_unicode(raw: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. JSON's rule for telling them apart suits any text that starts with ASCII."""
    return raw.decode(json.detect_encoding(raw), errors="replace")


def fold(text: str) -> str:
    """Return a form in which texts are equal if they differ only in case, or in how their accents are encoded."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def is_utf16(head: bytes) -> bool:
    """Return whether a file starts with the byte order mark of UTF-16."""
    return json.detect_encoding(head) == "utf-16"


def without_utf8_bom(head: bytes) -> bytes:
    return head.removeprefix(codecs.BOM_UTF8)


def ascii_compatible(head: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    """Return a stream's blocks without a byte order mark, and with UTF-16 turned into UTF-8."""
    blocks = itertools.chain([without_utf8_bom(head)], rest)
    if is_utf16(head):
        return (text.encode() for text in codecs.iterdecode(blocks, "utf-16", errors="replace"))
    return blocks

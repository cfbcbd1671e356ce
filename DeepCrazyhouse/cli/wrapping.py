"""Fitting the commands' text into 80 columns."""

import logging
import re
import textwrap

WIDTH = 80
_BETWEEN_SENTENCES = re.compile(r"(?<=[a-z\d)`]{3}[.?]) (?=[A-Z`])")
_PATH_OR_COMMAND = re.compile(r"\S[/\\]\S|`")


def wrap(text: str, whole_sentences: bool = False) -> str:
    """Break each long line, between sentences where that is enough.

    A sentence with a path or a command in it stays whole, so that it can be copied. With `whole_sentences` they
    all do, which suits an error that a script may search for.
    """
    return "\n".join(piece for line in text.split("\n") for piece in _pieces_of(line, whole_sentences))


def _pieces_of(line: str, whole_sentences: bool) -> list[str]:
    if len(line) <= WIDTH:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    pieces: list[str] = []
    for sentence in _BETWEEN_SENTENCES.split(line.lstrip()):
        if pieces and len(f"{pieces[-1]} {sentence}") <= WIDTH:
            pieces[-1] += f" {sentence}"
        elif whole_sentences or _PATH_OR_COMMAND.search(sentence):
            pieces.append(indent + sentence)
        else:
            pieces += textwrap.wrap(
                indent + sentence, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
    return pieces


class WrappingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return wrap(super().format(record))

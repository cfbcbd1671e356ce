"""Fitting the commands' text into 80 columns."""

import logging
import re
import textwrap

WIDTH = 80

# A sentence ends in a word of at least three characters, which keeps abbreviations such as "e.g." together.
_SPACE_BETWEEN_SENTENCES = re.compile(r"(?<=[a-z\d)`]{3}[.?]) (?=[A-Z`])")
_ABSOLUTE_PATH_OR_COMMAND = re.compile(r"(?<![\w.])/\S|\b[A-Z]:\\|`")


def wrap(text: str, whole_sentences: bool = False) -> str:
    """Break each long line, between sentences where that is enough.

    No word is broken. A sentence with a command or an absolute path, which may hold spaces, stays whole so that it can
    be copied. With `whole_sentences`, no sentence is broken, which suits an error message that a script may search for.
    """
    lines = []
    for line in text.split("\n"):
        lines += _wrap_line(line, whole_sentences=whole_sentences)
    return "\n".join(lines)


def _wrap_line(line: str, whole_sentences: bool) -> list[str]:
    if len(line) <= WIDTH:
        return [line]
    text = line.lstrip()
    indent = line.removesuffix(text)
    lines: list[str] = []
    for sentence in _SPACE_BETWEEN_SENTENCES.split(text):
        if lines and len(f"{lines[-1]} {sentence}") <= WIDTH:
            lines[-1] += f" {sentence}"
        elif whole_sentences or _ABSOLUTE_PATH_OR_COMMAND.search(sentence):
            lines.append(indent + sentence)
        else:
            lines += textwrap.wrap(
                indent + sentence, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
    return lines


class WrappingFormatter(logging.Formatter):
    """Wraps log messages like all other output. Child processes get a copy of it, so it must stay picklable."""

    def format(self, record: logging.LogRecord) -> str:
        return wrap(super().format(record))

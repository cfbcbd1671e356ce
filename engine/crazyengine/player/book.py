"""The engine's own opening book, in Polyglot's format."""

from collections.abc import Sequence
from pathlib import Path

import chess
import chess.polyglot
import numpy as np

from crazyengine.errors import InputError


def draw_book_move(
    file: str, board: chess.Board, root_moves: Sequence[chess.Move], rng: np.random.Generator
) -> chess.Move | None:
    """Draw one of a book's moves by their weights, from among the `root_moves` if there are any.

    Raises InputError if the file is no book.
    """
    try:
        path = Path(file).expanduser()
        if not path.is_file():
            raise InputError(f"The BookFile {file!r} does not exist.")
        with chess.polyglot.open_reader(path) as reader:
            entries = [entry for entry in reader.find_all(board) if not root_moves or entry.move in root_moves]
    except (OSError, RuntimeError) as error:  # The latter is for ~ with an unknown user.
        raise InputError(f"The BookFile cannot be used: {error}") from error
    if not entries:
        return None
    weights = np.array([entry.weight for entry in entries])
    return entries[rng.choice(len(entries), p=weights / weights.sum())].move

"""Asking an outside engine for its best lines, many times a second.

python-chess replays every line that an engine prints, which at a few thousand nodes takes as long as the search.
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping

import chess
import chess.engine

from DeepCrazyhouse.arena.engines import engine_command, kill_after, search_timeout, start_engine


def _line(words: list[str]) -> tuple[int, str, chess.engine.Score]:
    """The rank, first move and score in an `info` line."""
    kind, amount = words[words.index("score") + 1], int(words[words.index("score") + 2])
    rank = int(words[words.index("multipv") + 1]) if "multipv" in words else 1
    return rank, words[words.index("pv") + 1], chess.engine.Mate(amount) if kind == "mate" else chess.engine.Cp(amount)


class Examiner:
    """Its methods raise EngineError or TimeoutError when the engine fails."""

    def __init__(self, engine: str, options: Mapping[str, str], variant: str, nodes: int, lines: int) -> None:
        with contextlib.closing(start_engine(engine, options, variant)) as checked:
            self.name, self._offered = checked.id.get("name", engine), checked.options
        pipe, self._nodes, self._position = subprocess.PIPE, nodes, ""
        self._process = subprocess.Popen(
            engine_command(engine), stdin=pipe, stdout=pipe, text=True, errors="replace", bufsize=1, process_group=0
        )
        self._exchange("uci", "uciok")
        most = self._offered["MultiPV"].max if "MultiPV" in self._offered else None
        self._lines = min(lines, most or lines)
        self._configure({**options, "MultiPV": self._lines})

    def close(self) -> None:
        # The command may be a script, whose engine would keep the pipe open.
        if hasattr(os, "killpg") and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def _answers(self, text: str) -> Iterator[list[str]]:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(text + "\n")
        except OSError:
            return
        yield from map(str.split, self._process.stdout)

    def _exchange(self, text: str, last: str) -> list[list[str]]:
        """The lines that follow `text`, up to one that starts with `last`."""
        lines = []
        with kill_after(search_timeout(self._nodes), self.close):
            for words in self._answers(text):
                lines.append(words)
                if words[:1] == [last]:
                    return lines
            raise chess.engine.EngineTerminatedError

    def _configure(self, options: Mapping[str, object]) -> None:
        known = (f"setoption name {key} value {value}\n" for key, value in options.items() if key in self._offered)
        self._exchange("".join(known) + "ucinewgame\nisready", "readyok")

    def begin(self, board: chess.Board) -> None:
        if board.chess960 and "UCI_Chess960" not in self._offered:
            raise chess.engine.EngineError("it does not play Chess960")
        self._configure({"UCI_Variant": board.uci_variant, "UCI_Chess960": str(board.chess960).lower()})
        self._position = f"position fen {board.fen(shredder=board.chess960, en_passant='fen')}"

    def ask(self, board: chess.Board) -> tuple[chess.Move, dict[chess.Move, chess.engine.Score]]:
        """For a later position of the game: the best move, and the scores of the legal moves that were named."""
        moves = " ".join(["", "moves", *map(chess.Move.uci, board.move_stack)]) if board.move_stack else ""
        *infos, verdict = self._exchange(f"{self._position}{moves}\ngo nodes {self._nodes}", "bestmove")
        newest, scores = dict[int, tuple[str, chess.engine.Score]](), dict[chess.Move, chess.engine.Score]()
        for words in reversed(infos):
            try:
                rank, text, score = _line(words)
            except (ValueError, IndexError):
                continue
            newest.setdefault(rank, (text, score))
            if len(newest) == self._lines:
                break
        # A search that ends in the middle of a depth may list a move twice. The higher line is the newer.
        for _, (text, score) in sorted(newest.items()):
            if move := _legal(board, text):
                scores.setdefault(move, score)
        if not (best := _legal(board, "".join(verdict[1:2]))):
            raise chess.engine.EngineError("it gave no legal move")
        return best, scores


def _legal(board: chess.Board, text: str) -> chess.Move | None:
    try:
        return board.parse_uci(text) or None
    except ValueError:
        return None

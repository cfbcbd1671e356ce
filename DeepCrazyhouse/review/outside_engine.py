"""An outside UCI engine, as the engine of a review."""

import contextlib
from collections.abc import Mapping

import chess.engine

from crazyengine.errors import InputError, WorkFailedError
from crazyengine.player.networks import CannotPlayError
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.arena.engines import kill_after, search_timeout, start_engine


class OutsideEngine:
    """The engine that `uci:COMMAND` names, with its UCI options. It is started for the first position of a variant."""

    def __init__(self, name: str, options: Mapping[str, str]) -> None:
        self._name = name
        self._options = options
        self._process: chess.engine.SimpleEngine | None = None
        self._rules: tuple[str, bool] | None = None  # The variant that it was started for, and whether in Chess960.

    def analyse(
        self, board: chess.Board, limit: chess.engine.Limit, *, game: object, root_moves: list[chess.Move] | None
    ) -> chess.engine.InfoDict:
        """Return a score and a line. Raises CannotPlayError for a variant that it lacks, and else WorkFailedError."""
        process = self._process_for(board)
        wanted = chess.engine.INFO_SCORE | chess.engine.INFO_PV | chess.engine.INFO_BASIC
        try:
            # After an illegal `bestmove`, python-chess's `analyse` would wait on, while `play` raises.
            with kill_after(search_timeout(limit.nodes or 0), process.close):
                result = process.play(board, limit, game=game, root_moves=root_moves, info=wanted)
        except TimeoutError:
            raise self._failure("does not answer", board) from None
        except chess.engine.EngineTerminatedError:
            raise self._failure("has crashed", board) from None
        except chess.engine.EngineError:
            raise self._failure("gives an illegal move", board) from None
        if not result.move or "score" not in result.info:
            raise self._failure("gives no score" if result.move else "gives no move", board)
        if result.info.get("pv", [])[:1] != [result.move]:
            result.info["pv"] = [result.move]
        return result.info

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _process_for(self, board: chess.Board) -> chess.engine.SimpleEngine:
        rules = (variant_of(board).name, board.chess960)
        if self._process is None or rules != self._rules:
            self.close()
            try:
                self._process = start_engine(self._name, self._options, *rules)
            except CannotPlayError:
                raise
            except InputError as error:
                raise WorkFailedError(str(error)) from error
            self._rules = rules
            with contextlib.suppress(chess.engine.EngineError):  # Not every engine has this option.
                self._process.configure({"UCI_ShowWDL": True})
        return self._process

    def _failure(self, what: str, board: chess.Board) -> WorkFailedError:
        self.close()
        return WorkFailedError(f"{self._name} {what} in {board.fen()!r}.")

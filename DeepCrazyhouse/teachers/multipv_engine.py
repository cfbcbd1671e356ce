"""Asking an outside engine for the scores of its best moves, through python-chess."""

import contextlib
import os
import re
import signal
from collections.abc import Mapping

import chess
import chess.engine

from DeepCrazyhouse.arena.engines import kill_after, search_timeout, start_engine

_MULTIPV_NUMBER = re.compile(r"\smultipv\s+(\d+)")
_PV_WITH_REPLIES = re.compile(r"(\spv\s+\S+)(?:\s+(?:[a-h][1-8]|[A-Z]@)\S+)+")


class _FinalLinesProtocol(chess.engine.UciProtocol):
    """Lets python-chess parse only the last `info` line of each MultiPV number, and only the first move of its PV.

    Replaying every PV of every depth takes over half as long as a search of a few thousand nodes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._latest_info: dict[str, str] = {}

    def _line_received(self, line: str) -> None:
        if line.startswith("info"):
            if {"score", "pv"}.issubset(line.split()):
                number = _MULTIPV_NUMBER.search(line)
                self._latest_info[number[1] if number else "1"] = line
            return
        if line.startswith("bestmove"):
            for info in self._latest_info.values():
                super()._line_received(_PV_WITH_REPLIES.sub(r"\1", info))
            self._latest_info.clear()
        super()._line_received(line)


class MultiPvEngine:
    """An engine that searches a fixed number of nodes. `search` raises EngineError or TimeoutError if it fails."""

    def __init__(self, command: str, options: Mapping[str, str], variant: str, *, nodes: int, multipv: int) -> None:
        self._engine = start_engine(command, options, variant, protocol=_FinalLinesProtocol)
        self.name = self._engine.id.get("name", command)
        self._nodes = nodes
        self._game = object()  # python-chess starts a new game whenever this token changes.
        self._gave_illegal_move = False
        offered = self._engine.options
        self._multipv = min(multipv, offered["MultiPV"].max or multipv) if "MultiPV" in offered else 1
        if "UCI_AnalyseMode" in offered and "uci_analysemode" not in map(str.lower, options):
            # python-chess would switch this on, and some engines would then score differently than in play.
            self._engine.configure({"UCI_AnalyseMode": offered["UCI_AnalyseMode"].default})
        self._engine.protocol.loop.set_exception_handler(self._on_protocol_error)

    def new_game(self) -> None:
        """Send `ucinewgame` before the next search, so that a game's labels do not depend on earlier games."""
        self._game = object()

    def search(self, board: chess.Board) -> tuple[chess.Move, dict[chess.Move, chess.engine.Score]]:
        """Return the best move, and the moves' scores for the side to move. The engine may have given no score."""
        try:
            with kill_after(search_timeout(self._nodes), self.close):
                analysis = self._engine.analysis(
                    board,
                    chess.engine.Limit(nodes=self._nodes),
                    multipv=self._multipv,
                    game=self._game,
                    info=chess.engine.INFO_SCORE | chess.engine.INFO_PV,
                )
                best_move = analysis.wait().move
                lines = analysis.multipv
        except chess.engine.EngineError:
            if not self._gave_illegal_move:
                raise
            best_move = None
        if not best_move:
            raise chess.engine.EngineError("it gave no legal move")
        scores: dict[chess.Move, chess.engine.Score] = {}
        for line in lines:
            if "score" in line and line.get("pv") and line["pv"][0]:
                # A search that ends in the middle of a depth may list a move twice. The earlier line is the newer.
                scores.setdefault(line["pv"][0], line["score"].relative)
        return best_move, scores

    def close(self) -> None:
        # The command may be a script that started the engine, so its whole process group is killed.
        if hasattr(os, "killpg") and self._engine.transport.get_returncode() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._engine.transport.get_pid(), signal.SIGKILL)
        self._engine.close()

    def _on_protocol_error(self, _loop: object, context: Mapping[str, object]) -> None:
        """Close the engine after an illegal `bestmove`. python-chess tells only its event loop, and would wait on."""
        if isinstance(context.get("exception"), chess.engine.EngineError) and "protocol" in context:
            self._gave_illegal_move = True
            self.close()

"""The engine's state, and the commands that use it. They run one after another on one thread."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import Network
from crazyengine.model_paths import BUNDLED, INT8_FILE
from crazyengine.rules.boards import move_from_chess, parse_fen, parse_move, position_from_board
from crazyengine.rules.perft import perft, perft_by_subtree
from crazyengine.rules.variants import VARIANTS, covers, playable_variants
from crazyengine.search.clock import SearchControl, think
from crazyengine.search.forest import Forest, compile_search
from crazyengine.uci.bench import bench
from crazyengine.uci.go import Go
from crazyengine.uci.memory import forest_within_memory
from crazyengine.uci.options import Option, Translator, Value
from crazyengine.uci.report import Reporter

_MAX_PERFT_DEPTH = 32
_MOST_LEAVES_AFTER_THE_INPUT_ENDS = 5e9  # Counting them takes about half a minute.


class Session:
    def __init__(self, options: Mapping[str, Option], send: Callable[..., None], translate: Translator | None) -> None:
        self._options, self._send, self._translate = options, send, translate
        self._values = {option.name: option.default for option in options.values()}
        self._variant_is_chosen = False
        self._network: Network | None = None
        self._forest: Forest | None = None
        self._model_fault = "No model is loaded."
        self._set_position(None, [])

    def start(self) -> None:
        compile_search()
        self._load_model()

    @property
    def _variant(self) -> str:
        """Until one is chosen, the option's default, or else the one that the model plays."""
        declared, played = str(self._values["UCI_Variant"]), self._network and self._network.layout.variant
        return played if played and not self._variant_is_chosen and not covers(played, declared) else declared

    def _read_model(self) -> Network:
        path = Path(str(self._values["Model"] or BUNDLED / INT8_FILE)).expanduser()
        threads = min(int(self._values["Threads"]), usable_cores())
        try:
            network = Network(path, threads, gpu=True)
        except InputError:
            if not self._translate:
                raise
            network = Network(self._translate(path, str(self._values["Layout"]) or None), threads, gpu=True)
        playable_variants(network.layout.variant)
        return network

    def _load_model(self) -> None:
        before, self._network, self._forest = self._variant, None, None
        try:
            self._network = self._read_model()
        except (InputError, OSError) as error:
            self._model_fault = f"The model is not loaded: {error}"
            raise InputError(self._model_fault) from error
        if self._variant != before:
            self._set_position(None, [])

    def _ready_forest(self) -> Forest:
        if self._network is None:
            raise InputError(self._model_fault)
        if not covers(self._network.layout.variant, self._variant):
            raise InputError(f"The model plays {self._network.layout.variant}, but UCI_Variant is {self._variant}.")
        if self._forest is None:
            self._forest = forest_within_memory(
                self._network, int(self._values["Hash"]), int(self._values["Batch Size"]), self._send
            )
        return self._forest

    def setoption(self, arguments: str) -> None:
        match = re.fullmatch(r"name\s+(.+?)(?:\s+value\b\s*(.*))?", arguments)
        if not match:
            raise InputError("Write: setoption name NAME value VALUE")
        option = self._options.get(" ".join(match[1].lower().split()))
        if option is None:
            raise unknown_name("option", match[1], self._options)
        value: Value = option.parse(match[2] or "")
        before, changed = self._variant, self._values[option.name] != value
        self._values[option.name] = value
        if option.name == "Model" or (option.name in ("Threads", "Layout") and changed):
            self._load_model()
        elif option.name in ("Hash", "Batch Size") and changed:
            self._forest = None
        elif option.name == "UCI_Variant":
            self._variant_is_chosen = True
            if self._variant != before:
                self._set_position(None, [])
            if self._network:
                self._ready_forest()  # says at once if the two do not fit

    def isready(self, _: str) -> None:
        self._send("readyok")

    def ucinewgame(self, _: str) -> None:
        if self._forest:
            self._forest.clear()

    def position(self, arguments: str) -> None:
        match = re.fullmatch(r"(?:startpos|fen\s+(.+?))(?:\s+moves\b(.*))?", arguments)
        if not match:
            raise InputError("Write: position startpos|fen FEN [moves MOVE...]")
        self._set_position(match[1], (match[2] or "").split())

    def _set_position(self, fen: str | None, moves: list[str]) -> None:
        """A bad FEN changes nothing. After an illegal move, the position is the one before it."""
        variant = VARIANTS[self._variant]
        self._board = parse_fen(fen or variant.board_class.starting_fen, variant, bool(self._values["UCI_Chess960"]))
        self._start = position_from_board(self._board)
        self._moves: list[int] = []
        for text in moves:
            move = parse_move(self._board, text)
            self._moves.append(move_from_chess(move, self._board))
            self._board.push(move)

    def bench(self, _: str) -> None:
        self._send(*bench(self._ready_forest().evaluator))

    def perft(self, depth: int, signals: SearchControl) -> None:
        if not 0 <= depth <= _MAX_PERFT_DEPTH:
            raise InputError(f"The depth of perft is from 0 to {_MAX_PERFT_DEPTH}.")
        is_long = perft(position_from_board(self._board), 4) ** (depth / 4) > _MOST_LEAVES_AFTER_THE_INPUT_ENDS
        total = 0 if depth else 1
        for move in self._board.legal_moves if depth else []:
            after = self._board.copy(stack=False)
            after.push(move)
            pieces = perft_by_subtree(position_from_board(after), depth - 1)
            nodes = next(pieces, 0)
            for piece in pieces:
                if signals.stopped or (signals.abandoned and is_long):
                    raise InputError("perft was stopped.")
                nodes += piece
            total += nodes
            self._send(f"{move.uci()}: {nodes}")
        self._send("", f"Nodes searched: {total}")

    def search(self, go: Go, signals: SearchControl) -> str:
        """What follows `bestmove`."""
        board = self._board
        if not any(board.legal_moves):
            ended = board.outcome()
            self._send(f"info depth 0 score {'mate' if ended and ended.winner is not None else 'cp'} 0")
            return "0000"
        forest, limits, values = self._ready_forest(), go.limits(board.turn), self._values
        forest.set_game(0, self._start, self._moves)
        multipv = int(values["MultiPV"])
        forest.begin(0, limits.simulations, self._search_moves(go.moves), thorough=multipv > 1, multipv=multipv)
        reporter = Reporter(forest, board.chess960, multipv, bool(values["UCI_ShowWDL"]))
        think(forest, limits, signals, int(values["Move Overhead"]) / 1000, lambda: self._send(*reporter.info_if_due()))
        if signals.abandoned and signals.stopped:
            self._send("info string The input has ended, so the search was cut short.")
        self._send(*reporter.info())
        return reporter.best_move()

    def _search_moves(self, texts: list[str]) -> list[int]:
        moves = []
        for text in texts:
            try:
                moves.append(move_from_chess(parse_move(self._board, text), self._board))
            except InputError as error:
                self._send(f"info string {error}")
        return moves

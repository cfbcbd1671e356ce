"""The commands that use the engine and the position. They all run on one thread, one after another."""

import contextlib
import re
from collections.abc import Callable, Mapping

import chess

from crazyengine.errors import InputError
from crazyengine.player.engine import Engine
from crazyengine.player.networks import CannotPlayError
from crazyengine.player.options import ModelImporter, Option
from crazyengine.player.reports import MoveInfo
from crazyengine.rules.boards import parse_fen, parse_move, position_from_board
from crazyengine.rules.perft import perft, perft_by_subtree
from crazyengine.rules.variants import VARIANTS, covers
from crazyengine.search.clock import SearchControl
from crazyengine.uci.bench import bench
from crazyengine.uci.go import GoCommand
from crazyengine.uci.info import info_line

_SETOPTION = re.compile(r"name\s+(?P<name>.+?)(?:\s+value\b\s*(?P<value>.*))?")
_POSITION = re.compile(r"(?:startpos|fen\s+(?P<fen>.+?))(?:\s+moves\b(?P<moves>.*))?")

_VARIANTS_THAT_XBOARD_LACKS = ("kingofthehill", "antichess", "horde", "racingkings")

_MAX_PERFT_DEPTH = 32
_LEAVES_OF_A_LONG_PERFT = 5e9  # Counting them takes about half a minute.


class Session:
    """The engine and the GUI's position. A command that cannot be used raises InputError."""

    def __init__(
        self,
        options: Mapping[str, Option],
        send: Callable[..., None],
        import_model: ModelImporter | None,
        variant_is_chosen: bool,
    ) -> None:
        self._send = send
        self._engine = Engine(
            notify=lambda sentence: send(f"info string {sentence}"),
            import_model=import_model,
            guesses_while_compiling=True,
        )
        self._values = self._engine.values
        self._values.update({option.name: option.default for option in options.values()})
        self._variant_is_chosen = variant_is_chosen  # By --variant or by the GUI.
        self._position_has_pockets = False
        self._set_position(None, [])

    def start(self) -> None:
        self._configure("Model", str(self._values["Model"]))

    def prepare_search(self) -> None:
        # The user was told when the model or the variant was set.
        with contextlib.suppress(CannotPlayError):
            self._engine.prepare(self._variant)

    # The commands

    def setoption(self, arguments: str) -> None:
        match = _SETOPTION.fullmatch(arguments)
        if not match:
            raise InputError("Write: setoption name NAME value VALUE")
        self._configure(match["name"], match["value"] or "")
        if match["name"].lower() != "uci_variant":
            return
        if self._variant in _VARIANTS_THAT_XBOARD_LACKS:
            # From this line, uci2wb tells xboard how to set the board up.
            start_fen = VARIANTS[self._variant].board_class.starting_fen
            self._send(f"info string variant {self._variant} startpos {start_fen}")
        # This tells the user at once if the model does not play the variant.
        self._engine.networks.for_variant(self._variant)

    def isready(self, _: str) -> None:
        try:
            self.prepare_search()
        finally:
            self._send("readyok")

    def ucinewgame(self, _: str) -> None:
        self._engine.new_game()

    def position(self, arguments: str) -> None:
        match = _POSITION.fullmatch(arguments)
        if not match:
            raise InputError("Write: position startpos|fen FEN [moves MOVE...]")
        placement = (match["fen"] or "").partition(" ")[0]
        self._position_has_pockets = placement.count("/") == 8 or "[" in arguments or "@" in arguments
        self._set_position(match["fen"], (match["moves"] or "").split())

    def bench(self, _: str) -> None:
        self._send(*bench(self._engine.prepare(self._variant, wait=True)))

    def perft(self, depth: int, control: SearchControl) -> None:
        if not 0 <= depth <= _MAX_PERFT_DEPTH:
            raise InputError(f"The depth of perft is from 0 to {_MAX_PERFT_DEPTH}.")
        if depth == 0:
            self._send("", "Nodes searched: 1")
            return
        branching_factor = perft(position_from_board(self._board), 4) ** (1 / 4)
        is_long = branching_factor**depth > _LEAVES_OF_A_LONG_PERFT
        total = 0
        for move in self._board.legal_moves:
            board = self._board.copy(stack=False)
            board.push(move)
            # The first subtree is always counted, so that a shallow perft is answered even after `stop`.
            counts = perft_by_subtree(position_from_board(board), depth - 1)
            nodes = next(counts, 0)
            for count in counts:
                if control.stopped or (control.abandoned and is_long):
                    raise InputError("perft was stopped.")
                nodes += count
            total += nodes
            self._send(f"{move.uci()}: {nodes}")
        self._send("", f"Nodes searched: {total}")

    def search(self, go: GoCommand, control: SearchControl) -> str:
        """Search the position, sending `info` on the way, and return what follows `bestmove`."""

        def report(infos: list[MoveInfo]) -> None:
            self._send(*(info_line(info, show_wdl=bool(self._values["UCI_ShowWDL"])) for info in infos))

        try:
            best, *_ = self._engine.search(
                self._board,
                go.limits(white_to_move=self._board.turn),
                control,
                plays=not go.infinite,
                root_moves=self._legal_among(go.searchmoves),
                multipv=int(self._values["MultiPV"]),
                on_report=report,
            )
        except CannotPlayError as error:
            self._send(f"info string {error}")
            # A GUI shows this as the illegal move that has ended the game, even if it hides every `info string`.
            return error.summary
        return " ponder ".join(move.uci() for move in best.get("pv", [chess.Move.null()])[:2])

    # The variant and the position

    def _configure(self, name: str, value: str) -> None:
        try:
            self._engine.configure({name: value})
            self._variant_is_chosen |= name.lower() == "uci_variant"
        finally:
            if self._board.uci_variant != self._variant:
                self._set_position(None, [])

    @property
    def _variant(self) -> str:
        """The value of UCI_Variant. Until the user has chosen one, the model has a say."""
        variant = str(self._values["UCI_Variant"])
        model = self._engine.networks.model
        if self._variant_is_chosen or not model:
            return variant
        if not covers(model.layout.variant, variant):
            return model.layout.variant
        # Cute Chess names no variant for chess, and python-chess names none that is the option's default. Only the
        # position tells these two apart.
        if variant == "crazyhouse" and covers(model.layout.variant, "chess") and not self._position_has_pockets:
            return "chess"
        return variant

    def _set_position(self, fen: str | None, moves: list[str]) -> None:
        """A bad FEN changes nothing. After an illegal move, the position is the one before that move."""
        variant = VARIANTS[self._variant]
        self._board = parse_fen(fen or variant.board_class.starting_fen, variant, bool(self._values["UCI_Chess960"]))
        for text in moves:
            self._board.push(parse_move(self._board, text))

    def _legal_among(self, texts: list[str]) -> list[chess.Move]:
        """The legal ones among some moves. The GUI is told of the others."""
        moves = []
        for text in texts:
            try:
                moves.append(parse_move(self._board, text))
            except InputError as error:
                self._send(f"info string {error}")
        return moves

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
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.perft import perft, perft_by_subtree
from crazyengine.rules.variant_signs import shown_variant
from crazyengine.rules.variants import ALL_VARIANTS
from crazyengine.search.clock import SearchControl
from crazyengine.uci.bench import bench
from crazyengine.uci.go import GoCommand

_SETOPTION = re.compile(r"name\s+(?P<name>.+?)(?:\s+value\b\s*(?P<value>.*))?")
_POSITION = re.compile(r"(?:startpos|fen\s+(?P<fen>.+?))(?:\s+moves\b(?P<moves>.*))?")

_VARIANTS_OF_XBOARD = ("chess", "crazyhouse", "3check", "atomic")

_MAX_PERFT_DEPTH = 32
_LEAVES_OF_A_LONG_PERFT = 5e9  # Counting them takes about half a minute.


def _info_line(info: MoveInfo, show_wdl: bool) -> str:
    relative = info["score"].relative
    score = f"score mate {relative.mate()}" if relative.is_mate() else f"score cp {relative.score()}"
    if "pv" not in info:
        return f"info depth 0 {score}"
    if show_wdl:
        wdl = info["wdl"].relative
        score += f" wdl {wdl.wins} {wdl.draws} {wdl.losses}"
    tbhits = f"tbhits {info['tbhits']} " if "tbhits" in info else ""
    return (
        f"info depth {info['depth']} seldepth {info['seldepth']} multipv {info['multipv']} {score} "
        f"nodes {info['nodes']} nps {info['nps']} hashfull {info['hashfull']} time {int(1000 * info['time'])} "
        f"{tbhits}pv {' '.join(move.uci() for move in info['pv'])}"
    )


class Session:
    """The engine and the GUI's position. A command that cannot be used raises InputError."""

    def __init__(
        self,
        options: Mapping[str, Option],
        send: Callable[..., None],
        import_model: ModelImporter | None,
        chosen_variant: str | None,
    ) -> None:
        self._send = send
        self._engine = Engine(
            notify=lambda sentence: send(f"info string {sentence}"),
            import_model=import_model,
            guesses_while_compiling=True,
        )
        self._values = self._engine.values
        self._values.update({option.name: option.default for option in options.values()})
        self._values["UCI_Variant"] = chosen_variant or self._values["UCI_Variant"]
        self._variant_is_chosen = chosen_variant is not None  # By --variant or by the GUI.
        self._variant_refusal = ""  # Why the GUI's latest UCI_Variant was not taken, if it was not.
        self._position = "startpos"  # The arguments of the latest `position`, even if they were refused.
        self._board: chess.Board | None = None  # That position, once it has been read with the current options.

    def start(self) -> None:
        self._engine.configure({"Model": self._values["Model"]})

    def prepare_search(self) -> None:
        # The user was told when the model or the variant was set.
        with contextlib.suppress(CannotPlayError):
            self._engine.prepare(self._variant)

    # The commands

    def setoption(self, arguments: str) -> None:
        match = _SETOPTION.fullmatch(arguments)
        if not match:
            raise InputError("Write: setoption name NAME value VALUE")
        name = match["name"]
        value = match["value"] or ""
        self._board = None
        if name.lower() != "uci_variant":
            self._engine.configure({name: value})
            return
        self._choose_variant(value)
        variant = find_variant(self._variant)
        if variant.name not in _VARIANTS_OF_XBOARD:
            # From this line, uci2wb tells xboard how to set the board up.
            self._send(f"info string variant {variant.short_name} startpos {variant.board_class.starting_fen}")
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
        self._position = arguments
        self._board = None
        self._current_board()

    def bench(self, _: str) -> None:
        self._send(*bench(self._engine.prepare(self._variant, wait=True)))

    def perft(self, depth: int, control: SearchControl) -> None:
        if not 0 <= depth <= _MAX_PERFT_DEPTH:
            raise InputError(f"The depth of perft is from 0 to {_MAX_PERFT_DEPTH}.")
        root = self._current_board()
        if depth == 0:
            self._send("", "Nodes searched: 1")
            return
        branching_factor = perft(position_from_board(root), 4) ** (1 / 4)
        is_long = branching_factor**depth > _LEAVES_OF_A_LONG_PERFT
        total = 0
        for move in root.legal_moves:
            board = root.copy(stack=False)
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
            self._send(*(_info_line(info, show_wdl=bool(self._values["UCI_ShowWDL"])) for info in infos))

        try:
            board = self._current_board()
            best, *_ = self._engine.search(
                board,
                go.limits(white_to_move=board.turn),
                control,
                plays=not go.infinite,
                root_moves=self._legal_among(go.searchmoves, board),
                multipv=int(self._values["MultiPV"]),
                on_report=report,
            )
        except CannotPlayError as error:
            self._send(f"info string {error}")
            # A GUI shows this as the illegal move that has ended the game, even if it hides every `info string`.
            return error.summary
        return " ponder ".join(move.uci() for move in best.get("pv", [chess.Move.null()])[:2])

    # The variant and the position

    def _choose_variant(self, name: str) -> None:
        before = self._values["UCI_Variant"]
        try:
            self._engine.configure({"UCI_Variant": name})
        except InputError as error:
            self._variant_refusal = str(error)
            raise
        self._variant_refusal = ""
        # A position that came before any variant was named may have been meant for this one.
        if self._variant_is_chosen and self._values["UCI_Variant"] != before:
            self._position = "startpos"
        self._variant_is_chosen = True

    @property
    def _variant(self) -> str:
        """The variant that was chosen, or else the model's, or else the one that the position shows."""
        variant = str(self._values["UCI_Variant"])
        if self._variant_is_chosen:
            return variant
        model = self._engine.networks.model
        if model and model.layout.variant != ALL_VARIANTS:
            return model.layout.variant
        match = _POSITION.fullmatch(self._position)
        fen = match["fen"] if match else None
        return shown_variant(fen or "", has_drop="@" in self._position) or variant

    def _current_board(self) -> chess.Board:
        """Return the GUI's position. Raises CannotPlayError if that or its variant was refused."""
        if self._variant_refusal:
            raise CannotPlayError(self._variant_refusal, summary="variant-refused")
        if self._board is None:
            try:
                self._board = self._read_position()
            except InputError as error:
                raise CannotPlayError(str(error), summary="position-refused") from error
        return self._board

    def _read_position(self) -> chess.Board:
        match = _POSITION.fullmatch(self._position)
        if not match:
            raise InputError("Write: position startpos|fen FEN [moves MOVE...]")
        variant = find_variant(self._variant)
        fen = match["fen"] or variant.board_class.starting_fen
        board = parse_fen(fen, variant, bool(self._values["UCI_Chess960"]))
        for text in (match["moves"] or "").split():
            board.push(parse_move(board, text))
        return board

    def _legal_among(self, texts: list[str], board: chess.Board) -> list[chess.Move]:
        """The legal ones among some moves. The GUI is told of the others."""
        moves = []
        for text in texts:
            try:
                moves.append(parse_move(board, text))
            except InputError as error:
                self._send(f"info string {error}")
        return moves

"""Random mixtures of the keys of `variants.ini`, and a comparison of any variant with pyffish."""

import contextlib
import random

import chess
import pyffish

from crazyengine import InputError, find_variant

HILLHOUSE = "[hillhouse:crazyhouse]\nflagPiece = k\nflagRegionWhite = d4 e4 d5 e5\nflagRegionBlack = d4 e4 d5 e5\n"

_START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR"
_PLACEMENTS = (_START, _START, "r1b1k2r/pp1ppppp/8/8/8/8/PPPPP1PP/RN1QK2R", "r3k2r/2pppp2/8/8/8/8/2PPPP2/R3K2R")
_REGIONS = ("d4 e4 d5 e5", "*5", "a* h*", "c6 f6", "*4 *5 *6")
_VALUES = ("win", "loss", "draw")


def _truth(rng, share=0.5):
    return "true" if rng.random() < share else "false"


def _flipped(region):
    return region.translate(str.maketrans("12345678", "87654321"))


def _pair(key, region):
    return {f"{key}White": region, f"{key}Black": _flipped(region)}


def random_section(name, seed):
    """Return the text of a variant that mixes a few groups of keys."""
    rng = random.Random(seed)
    parent = rng.choice(["chess", "chess", "chess", "extinction", "giveaway", "nocheckatomic", "atomic", "losers"])
    has_commoner = parent not in ("chess", "losers")
    keys = {}
    pocket = counters = ""
    if rng.random() < 0.4:
        pocket = rng.choice(["[]", "[]", "[Nn]", "[PPQppq]"])
        keys |= {"pieceDrops": "true", "capturesToHand": _truth(rng, 0.8), "dropLoop": _truth(rng, 0.3)}
        keys |= {"dropChecks": _truth(rng, 0.7), "firstRankPawnDrops": _truth(rng, 0.3)}
        if rng.random() < 0.3:
            keys |= _pair("dropRegion", rng.choice(["*1 *2 *3 *4", "a* b* c*"]))
    if rng.random() < 0.25 and not has_commoner:
        counters = rng.choice([" 2+2", " 5+5", " 1+4"])
        keys["checkCounting"] = "true"
    elif rng.random() < 0.1:
        keys["checking"] = "false"
    if rng.random() < 0.3:
        keys |= _pair("promotionRegion", rng.choice(["*7 *8", "*6 *7 *8", "d5 e5 *8"]))
        keys["promotionPieceTypes"] = rng.choice(["q", "nr", "nbrq"])
    if rng.random() < 0.25:
        keys |= _pair("doubleStepRegion", rng.choice(["*2 *3", "*1 *2", "d2 e2"]))
        keys["doubleStep"] = _truth(rng, 0.8)
    if rng.random() < 0.25:
        keys["mustCapture"] = _truth(rng, 0.8)
    if rng.random() < 0.15:
        keys["castling"] = "false"
    if rng.random() < 0.3:
        keys |= _pair("flagRegion", rng.choice(_REGIONS)) | {"flagPiece": rng.choice("kkqn*")}
        keys |= {"flagMove": _truth(rng, 0.2), "flagPieceCount": rng.choice("1112")}
    if rng.random() < 0.3:
        keys |= {"extinctionValue": rng.choice(_VALUES), "extinctionPieceTypes": rng.choice(["q", "nb", "p", "*"])}
        keys["extinctionPieceCount"] = rng.choice("0001")
    if rng.random() < 0.3:
        keys |= {"stalemateValue": rng.choice(_VALUES), "stalematePieceCount": _truth(rng, 0.3)}
        keys["checkmateValue"] = rng.choice(_VALUES)
    if rng.random() < 0.3:
        keys |= {"nMoveRule": rng.choice(["0", "4", "10"]), "nFoldRule": rng.choice("023")}
        keys["nFoldValue"] = rng.choice(_VALUES)
    rights = "-" if keys.get("castling") == "false" else "KQkq"
    keys["startFen"] = f"{rng.choice(_PLACEMENTS)}{pocket} w {rights} -{counters} 0 1"
    return f"[{name}:{parent}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


def from_text(text, folder, name=""):
    (folder / "variants.ini").write_text(text)
    return find_variant(f"{folder / 'variants.ini'}:{name}")


def mixtures(seeds, folder):
    """Yield the text and the variant of each seed whose mixture makes a game."""
    for seed in seeds:
        text = random_section(f"mix{seed}", seed)
        variant = None
        with contextlib.suppress(InputError):
            variant = from_text(text, folder)
        if variant:
            yield text, variant


def random_board(variant, seed, max_plies=120):
    rng = random.Random(seed)
    board = variant.board_class()
    while len(board.move_stack) < max_plies and not board.is_game_over():
        board.push(rng.choice(list(board.legal_moves)))
    return board


def _result_by_pyffish(name, start, moves, has_moves):
    """Return 1, 0 or -1 for the side to move, or None while the game goes on."""
    if has_moves:
        is_over, value = pyffish.is_optional_game_end(name, start, moves)
    else:
        is_over = True
        value = pyffish.game_result(name, start, moves)
    return (value > 0) - (value < 0) if is_over else None


def _our_result(board):
    outcome = board.outcome()
    return outcome and {None: 0, board.turn: 1, not board.turn: -1}[outcome.winner]


def first_disagreement(variant, seed, max_plies=150):
    """Play a random game, and describe the first position in which pyffish has other moves or another result."""
    rng = random.Random(seed)
    name = variant.short_name
    board = variant.board_class()
    start = pyffish.start_fen(name)
    moves = []
    for _ in range(max_plies):
        theirs = sorted(pyffish.legal_moves(name, start, moves))
        ours = sorted(move.uci() for move in board.legal_moves)
        if ours != theirs:
            return f"{board.fen()}: only ours {set(ours) - set(theirs)}, only theirs {set(theirs) - set(ours)}"
        result = _result_by_pyffish(name, start, moves, bool(theirs))
        if result != _our_result(board):
            return f"{board.fen()}: {board.outcome()}, but pyffish gives {result}"
        if result is not None:
            break
        takes_back = moves[-2][2:4] + moves[-2][:2] if len(moves) > 1 else None
        moves.append(takes_back if takes_back in ours and rng.random() < 0.2 else rng.choice(ours))
        board.push(chess.Move.from_uci(moves[-1]))
    return None

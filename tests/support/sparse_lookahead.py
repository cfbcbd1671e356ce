"""The features of threats, pawn structure and forced captures, read off a `Reading` square by square."""

import chess

from crazyengine.sparse import groups
from sparse_reading import BELOW_KING, NO_PIECE, SIDE, THEM, US, WORTH, best_recapture, neighbours, offsets

ATOMIC_WORTH = {chess.PAWN: 1, chess.KNIGHT: 2, chess.BISHOP: 2, chess.ROOK: 3, chess.QUEEN: 5}


def position_features(reading):
    for side in SIDE:
        if reading.variant != "horde":
            yield from pawn_features(reading, side)
        if reading.variant == "atomic":
            yield from blast_features(reading, side)
        elif reading.variant == "antichess":
            yield from forcing_features(reading, side)
        else:
            yield from exchanges(reading, side)
            yield from forks(reading, side)
    if None not in reading.king.values():
        yield groups.OPPOSITION, *(abs(step - 7) for step in offsets(*reading.king.values(), 7))
    ours, theirs = map(reading.squares_of, SIDE)
    if reading.variant == "antichess" and len(ours) * len(theirs) <= 16:
        for square in ours:
            for other in theirs:
                rank, file = offsets(other, square, 4)
                yield groups.PIECE_OFFSETS, reading.describe(square)[1], reading.describe(other)[1], rank, abs(file - 4)


def rank_for(side, square):
    return chess.square_rank(square) if side == US else 7 - chess.square_rank(square)


def ahead(side, square):
    """The squares in front of a pawn, nearest first."""
    return list(range(square + 8, 64, 8) if side == US else range(square - 8, -1, -8))


def targets(reading, side, kind):
    squares = reading.reach(side, kind) - reading.squares_of(side)
    if kind != chess.PAWN:
        return squares
    squares &= reading.squares_of(not side)
    for pawn in reading.squares_of(side, kind):
        for square in ahead(side, pawn)[: 2 if rank_for(side, pawn) == 1 else 1]:
            if reading.board.piece_at(square):
                break
            squares.add(square)
    return squares


def quiet_targets(reading, side, *kinds):
    squares = set().union(*(targets(reading, side, kind) for kind in kinds or chess.PIECE_TYPES))
    return squares - reading.squares_of(not side)


def exchanges(reading, side):
    board = reading.board
    for square in reading.squares_of(not side) - reading.squares_of(not side, chess.KING):
        if capturers := sorted(board.attackers(side, square), key=board.piece_type_at):
            after = board.copy()
            after.set_piece_at(square, after.remove_piece_at(capturers[0]))
            gain = WORTH[board.piece_type_at(square)] - best_recapture(after, not side, square)
            yield groups.EXCHANGES, SIDE[side], board.piece_type_at(square) - 1, (gain >= 0) + (gain >= 1) + (gain >= 3)


def forks(reading, side):
    enemy = reading.attackers[not side]
    kind_on = reading.board.piece_type_at
    for kind in BELOW_KING:
        victims = {
            each for each in reading.squares_of(not side) if WORTH[kind_on(each)] > WORTH[kind] or not enemy[each]
        }
        hits = []
        for square in targets(reading, side, kind):
            is_defended = len(reading.attackers[side][square]) >= (1 if kind == chess.PAWN else 2)
            if not enemy[square] or (is_defended and not reading.fears_lesser(side, kind, square)):
                hits.append(reading.attacks_from(side, kind, square) & victims)
        for victim in set().union(*hits) - reading.squares_of(not side, chess.KING):
            yield groups.FORKS, SIDE[side], kind - 1, kind_on(victim) - 1
        if any(len(hit) > 1 for hit in hits):
            yield groups.FORKS, SIDE[side], kind - 1, 5


def blast_features(reading, side):
    victims = reading.squares_of(not side) - reading.ring[side]
    their_king = reading.king[not side]
    their_ring = reading.ring[not side]
    by_a_queen = {each for queen in reading.squares_of(not side, chess.QUEEN) for each in neighbours(queen) | {queen}}
    for kind in BELOW_KING:
        attacks = {square: reading.attacks_from(side, kind, square) for square in quiet_targets(reading, side, kind)}
        safe = {square for square in attacks if square in their_ring or not reading.attackers[not side][square]}
        fuses = {square: attacks[square] & victims & their_ring for square in attacks}
        if any(fuses.values()):
            yield groups.BLAST_THREATS, SIDE[side], kind - 1, min(sum(bool(fuses[square]) for square in safe), 2)
        if any(len(fuses[square]) + (their_king in attacks[square]) > 1 for square in safe):
            yield groups.BLAST_THREATS, SIDE[side], kind - 1, 3
        if any(their_king in attacks[square] for square in attacks.keys() & their_ring):
            yield groups.BLAST_THREATS, SIDE[side], kind - 1, 4
        if any(attacks[square] & victims & by_a_queen for square in safe):
            yield groups.BLAST_THREATS, SIDE[side], kind - 1, 5

        for victim in victims & reading.reach(side, kind) - {their_king}:
            lost = [reading.board.piece_at(square) for square in reading.blast(victim)] + [chess.Piece(kind, side)]
            gain = sum(ATOMIC_WORTH.get(piece.piece_type, 0) * (-1 if piece.color == side else 1) for piece in lost)
            yield groups.BLAST_GAINS, SIDE[side], kind - 1, 13 if victim in their_ring else min(max(gain, -4), 8) + 4


def pawn_features(reading, side):
    own = reading.squares_of(side, chess.PAWN)
    enemy = reading.squares_of(not side, chess.PAWN)
    own_files, enemy_files = ({chess.square_file(pawn) for pawn in pawns} for pawns in (own, enemy))

    def ranks_beside(square, pawns):
        return [rank_for(side, pawn) for pawn in pawns if abs(chess.square_file(pawn) - chess.square_file(square)) == 1]

    for pawn in own:
        file = chess.square_file(pawn)
        rank = rank_for(side, pawn)
        beside = ranks_beside(pawn, own)
        is_backward = beside and min(beside) > rank and file not in enemy_files
        for weakness, is_weak in enumerate([not beside, own & set(ahead(side, pawn)), is_backward]):
            if is_weak:
                yield groups.WEAK_PAWNS, SIDE[side], weakness, file, file in enemy_files
        if file and pawn - 1 in own:
            yield groups.PAWN_CONTACTS, SIDE[side], pawn
        if side == THEM and pawn - 8 in enemy:
            yield groups.PAWN_CONTACTS, 2, pawn
        if not enemy & set(ahead(side, pawn)) and max(ranks_beside(pawn, enemy), default=0) <= rank:
            yield from passer_features(reading, side, pawn)

    for square in reading.squares_of(side) - own:
        kind = reading.board.piece_type_at(square)
        file = chess.square_file(square)
        if kind >= chess.ROOK:
            yield groups.OPEN_FILES, SIDE[side], kind - chess.ROOK, file in own_files, file in enemy_files
        elif max(ranks_beside(square, enemy), default=0) <= rank_for(side, square):
            is_supported = chess.PAWN in reading.attackers[side][square]
            yield groups.OUTPOSTS, SIDE[side], kind - chess.KNIGHT, chess.square_rank(square), is_supported
        if kind == chess.BISHOP:
            on_its_colour = {each for each in chess.SQUARES if sum(offsets(each, square, 7)) % 2 == 0}
            yield groups.BISHOPS_PAWNS, SIDE[side], *(min(len(pawns & on_its_colour), 7) for pawns in (own, enemy))


def passer_features(reading, side, pawn):
    path = ahead(side, pawn)
    rank = rank_for(side, pawn)
    is_occupied = [bool(reading.board.piece_at(square)) for square in path]
    is_attacked = [bool(reading.attackers[not side][square]) for square in path]
    hindrance = 3 if is_occupied[0] else 2 if is_attacked[0] else any(is_occupied + is_attacked)
    kings = [reading.king[side], reading.king[not side]]
    runs_away = kings[1] is None or chess.square_distance(kings[1], path[-1]) > len(path) + (side == THEM)
    yield groups.PASSER_PATHS, SIDE[side], rank, hindrance, runs_away, bool(reading.attackers[side][path[0]])
    if None not in kings:
        yield groups.PASSER_KINGS, SIDE[side], rank, *(min(chess.square_distance(king, path[0]), 5) for king in kings)


def forcing_features(reading, side):
    own = reading.attackers[side]
    enemy = reading.attackers[not side]
    theirs = reading.squares_of(not side)
    victims = reading.victims(side)
    all_tempi = 0
    for kind in chess.PIECE_TYPES:
        squares = quiet_targets(reading, side, kind)
        for capturer in chess.PIECE_TYPES:
            if count := sum(capturer in enemy[square] for square in squares):
                yield groups.OFFERS, SIDE[side], kind - 1, capturer - 1, min(count, 3) - 1
        tempi = sum(not enemy[square] and not reading.attacks_from(side, kind, square) & theirs for square in squares)
        all_tempi += tempi
        if reading.squares_of(side, kind):
            yield groups.TEMPI, SIDE[side], kind - 1, min(tempi, 15), bool(victims)
    yield groups.TEMPI, SIDE[side], 6, min(all_tempi, 15), bool(victims)

    for square in quiet_targets(reading, side):
        for kind in set(enemy[square]):
            next_captures = min(len(reading.attacks_from(not side, kind, square) & reading.squares_of(side)), 2)
            yield groups.BAITS, SIDE[side], kind - 1, next_captures, len(own[square]) > 1, len(enemy[square]) > 1
    is_the_only_one = sum(len(own[square]) for square in victims) == 1
    for square in victims:
        for kind in set(own[square]):
            next_captures = min(len(reading.attacks_from(side, kind, square) & theirs), 2)
            victim = reading.describe(square)[1]
            yield (
                groups.CAPTURE_CHAINS,
                SIDE[side],
                kind - 1,
                victim,
                next_captures,
                bool(enemy[square]),
                is_the_only_one,
            )


def move_features(reading, move):
    if reading.variant != "antichess":
        return
    origin = reading.turned(move.from_square)
    target = reading.turned(move.to_square)
    kind = reading.board.piece_type_at(origin)

    after = reading.board.copy()
    after.remove_piece_at(origin)
    capturer = NO_PIECE
    next_captures = 0
    if capturers := sorted(after.attackers(THEM, target), key=after.piece_type_at):
        after.set_piece_at(target, after.remove_piece_at(capturers[0]))
        capturer = after.piece_type_at(target) - 1
        next_captures = min(len(after.attacks(target) & after.occupied_co[US]), 3)
    other_victims = min(len(reading.victims(US) - {target}), 2)
    yield groups.MOVE_CHAINS, kind - 1, capturer, next_captures, bool(after.attackers(US, target)), other_victims

    attacks = reading.attacks_from(US, move.promotion or kind, target, vacated=origin)
    offers = quiet_targets(reading, THEM)
    before = min(len(offers & set(reading.board.attacks(origin))), 3)
    yield (
        groups.MOVE_EXPOSURE,
        kind - 1,
        min(len(offers & attacks), 5),
        before,
        bool(attacks & reading.squares_of(THEM)),
    )

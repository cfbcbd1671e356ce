"""The features of a sparse network, read slowly off a python-chess board. Each is a group and its coordinates."""

import functools

import chess

from crazyengine.rules.variants import VARIANTS
from crazyengine.sparse import groups

US = chess.WHITE
THEM = chess.BLACK
SIDE = {US: 0, THEM: 1}
NO_PIECE = 6
WORTH = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 100}
BELOW_KING = chess.PIECE_TYPES[:-1]
HILL = [chess.D4, chess.E4, chess.D5, chess.E5]


def offsets(square, centre, limit):
    steps = [coordinate(square) - coordinate(centre) for coordinate in (chess.square_rank, chess.square_file)]
    return [min(max(step, -limit), limit) + limit for step in steps]


def neighbours(square, distance=1):
    return {other for other in chess.SQUARES if 0 < chess.square_distance(square, other) <= distance}


def best_recapture(board, color, square):
    """What a side wins by capturing on a square with its least piece, again and again, for as long as that pays."""
    attackers = sorted(board.attackers(color, square), key=board.piece_type_at)
    if not attackers:
        return 0
    after = board.copy()
    after.set_piece_at(square, after.remove_piece_at(attackers[0]))
    return max(WORTH[board.piece_type_at(square)] - best_recapture(after, not color, square), 0)


class Reading:
    """`board` is the turned board, on which White is to move."""

    def __init__(self, original):
        self.original = original
        self.variant = original.uci_variant
        self.real_color = {US: original.turn, THEM: not original.turn}
        kings = {side: None if self.variant == "antichess" else original.king(self.real_color[side]) for side in SIDE}
        leader = kings[THEM] if kings[US] is None else kings[US]
        self.is_mirrored = leader is not None and chess.square_file(leader) < 4
        self.board = chess.BaseBoard.empty()
        for square, piece in original.piece_map().items():
            self.board.set_piece_at(self.turned(square), chess.Piece(piece.piece_type, piece.color == original.turn))
        self.king = {side: None if king is None else self.turned(king) for side, king in kings.items()}
        self.ring = {side: set() if king is None else neighbours(king) for side, king in self.king.items()}
        self.attackers = {side: self.find_attackers(side) for side in SIDE}

    def turned(self, square):
        file = chess.square_file(square)
        rank = chess.square_rank(square)
        is_flipped = self.original.turn == chess.BLACK and self.variant != "racingkings"
        return chess.square(7 - file if self.is_mirrored else file, 7 - rank if is_flipped else rank)

    def find_attackers(self, side):
        """The types of the side's pieces that attack each square. They see through the enemy king."""
        board = self.board.copy()
        if self.king[not side] is not None:
            board.remove_piece_at(self.king[not side])
        by_square = [list(map(board.piece_type_at, board.attackers(side, square))) for square in chess.SQUARES]
        if self.variant == "atomic":
            return [[kind for kind in kinds if kind != chess.KING] for kinds in by_square]
        return by_square

    def squares_of(self, side, kind=None):
        pieces = self.board.piece_map().items()
        return {square for square, piece in pieces if piece.color == side and kind in (None, piece.piece_type)}

    def reach(self, side, kind):
        return {square for square in chess.SQUARES if kind in self.attackers[side][square]}

    def is_guarded(self, side, square):
        return any(kind != chess.KING for kind in self.attackers[side][square])

    def fears_lesser(self, side, kind, square):
        return kind != chess.KING and any(WORTH[other] < WORTH[kind] for other in self.attackers[not side][square])

    def free_squares(self, side):
        return {square for square in self.ring[side] - self.squares_of(side) if not self.attackers[not side][square]}

    def victims(self, side):
        return {square for square in self.squares_of(not side) if self.attackers[side][square]}

    def blast(self, square):
        around = {other for other in neighbours(square) if self.board.piece_type_at(other) not in (None, chess.PAWN)}
        return around | {square}

    def attacks_from(self, side, kind, square, vacated=None):
        board = self.board.copy()
        if vacated is not None:
            board.remove_piece_at(vacated)
        board.set_piece_at(square, chess.Piece(kind, side))
        return set(board.attacks(square))

    def check_squares(self, side, kind):
        king = self.king[not side]
        return set() if king is None else self.attacks_from(not side, kind, king)

    def checking_targets(self, side, kind):
        reach = self.reach(side, kind) - self.squares_of(side)
        if kind == chess.PAWN:
            pushes = {square + (8 if side == US else -8) for square in self.squares_of(side, kind)}
            reach = (reach & self.squares_of(not side)) | (pushes - set(self.board.piece_map()))
        return reach & self.check_squares(side, kind)

    def blockers(self, side):
        """Each piece that alone shields the side's king, with the slider behind it."""
        found = {}
        for square in self.board.piece_map():
            board = self.board.copy()
            board.remove_piece_at(square)
            for slider in board.attackers(not side, self.king[side]) - self.board.attackers(not side, self.king[side]):
                found[square] = slider
        return found

    def describe(self, square):
        piece = self.board.piece_at(square)
        return SIDE[piece.color], piece.piece_type - 1

    def position_features(self, layout):
        original = self.original
        clock = 0 if self.variant == "crazyhouse" else min(original.halfmove_clock // 16, 6)
        yield groups.STATE, original.is_repetition(2), original.has_pseudo_legal_en_passant(), clock
        if layout.variant == "all":
            yield groups.VARIANT, VARIANTS[self.variant].code
        if self.variant == "racingkings":
            yield groups.RACE, *(chess.square_rank(self.king[side]) for side in SIDE), original.turn == chess.BLACK
        if self.variant == "antichess":
            yield groups.FORCED_CAPTURES, *(min(len(self.victims(side)), 3) for side in SIDE)
        for side in SIDE:
            yield from self.piece_features(side)
            yield from self.attack_pairs(side)
            yield from self.variant_features(side)
            if self.variant != "crazyhouse":
                yield from self.material_features(side)
            if self.king[side] is not None:
                yield from self.king_features(side)

    def piece_features(self, side):
        own = self.attackers[side]
        enemy = self.attackers[not side]
        group = groups.HORDE_PIECES if self.variant == "horde" and self.original.turn == chess.WHITE else groups.PIECES
        for square in self.squares_of(side):
            yield group, *self.describe(square), square, bool(enemy[square]), bool(own[square])
        for kind in BELOW_KING:
            squares = self.squares_of(side, kind)
            if any(enemy[square] and not own[square] for square in squares):
                yield groups.THREATS, SIDE[side], kind - 1, False
            if any(self.fears_lesser(side, kind, square) for square in squares):
                yield groups.THREATS, SIDE[side], kind - 1, True
            if squares and kind != chess.PAWN:
                useful = self.reach(side, kind) - self.squares_of(side) - self.reach(not side, chess.PAWN)
                yield groups.MOBILITY, SIDE[side], kind - chess.KNIGHT, min(len(useful), 15)

    def attack_pairs(self, side):
        for square in self.board.piece_map().keys() - {self.king[side]}:
            for kind in set(self.attackers[side][square]):
                yield groups.ATTACK_PAIRS, SIDE[side], kind - 1, *self.describe(square), square

    def material_set(self, side):
        pawns, knights, bishops, rooks, queens = (min(len(self.squares_of(side, kind)), 2) for kind in BELOW_KING)
        colours = [[sum(divmod(square, 8)) % 2 for square in self.squares_of(each, chess.BISHOP)] for each in SIDE]
        are_opposite = sorted(colours) == [[0], [1]]
        return groups.MATERIAL_SETS, SIDE[side], pawns, knights, 3 if are_opposite else bishops, rooks, queens > 0

    def material_features(self, side):
        yield self.material_set(side)
        for kind in chess.PIECE_TYPES if self.king[side] is None else BELOW_KING:
            yield groups.MATERIAL, SIDE[side], kind - 1, min(len(self.squares_of(side, kind)), 8)
        forward = 1 if side == US else -1
        for pawn in self.squares_of(side, chess.PAWN):
            steps = [offsets(enemy, pawn, 7) for enemy in self.squares_of(not side, chess.PAWN)]
            if not any(forward * (rank - 7) > 0 and abs(file - 7) <= 1 for rank, file in steps):
                yield groups.PASSED_PAWNS, SIDE[side], pawn

    def king_features(self, side):
        king = self.king[side]
        enemy = self.attackers[not side]
        attacked = sum(bool(enemy[square]) for square in self.ring[side])
        in_check = side == US and self.original.is_check()
        yield groups.KING_SAFETY, SIDE[side], len(self.free_squares(side)), attacked, in_check
        for rook in chess.SquareSet(self.original.clean_castling_rights()):
            if self.original.color_at(rook) == self.real_color[side]:
                yield groups.CASTLING, SIDE[side], chess.square_file(self.turned(rook)), self.is_mirrored
        for square in self.blockers(side):
            yield groups.BLOCKERS, SIDE[side], *self.describe(square)
        for square in neighbours(king, 2) & set(self.board.piece_map()):
            yield groups.NEAR_KING, SIDE[side], *self.describe(square), *offsets(square, king, 2)
        for square in self.ring[side]:
            is_guarded = self.is_guarded(side, square)
            if enemy[square] or not is_guarded:
                occupant = {None: 0, side: 1, not side: 2}[self.board.color_at(square)]
                attackers = min(len(enemy[square]), 2)
                yield groups.KING_RING, SIDE[side], *offsets(square, king, 1), occupant, attackers, is_guarded
        for kind in BELOW_KING:
            targets = self.checking_targets(not side, kind)
            if targets:
                is_safe = any(self.is_safe(not side, square, helpers=2) for square in targets)
                yield groups.CHECKS, SIDE[not side], kind - 1, is_safe

    def is_safe(self, side, square, helpers):
        is_covered = not self.is_guarded(not side, square) and len(self.attackers[side][square]) >= helpers
        return is_covered or not self.attackers[not side][square]

    def variant_features(self, side):
        king = self.king[side]
        if self.variant == "crazyhouse":
            yield from self.pocket_features(side)
        elif self.variant == "3check":
            kinds = sum(bool(self.checking_targets(side, kind)) for kind in BELOW_KING)
            given = 3 - self.original.remaining_checks[self.real_color[side]]
            yield groups.CHECKS_GIVEN, SIDE[side], given, min(kinds, 2)
        elif self.variant == "kingofthehill":
            distance = {square: min(chess.square_distance(square, top) for top in HILL) for square in chess.SQUARES}
            can_approach = any(distance[square] < distance[king] for square in self.free_squares(side))
            yield groups.HILL, SIDE[side], distance[king], can_approach
        elif self.variant == "racingkings":
            steps = sum(chess.square_rank(square) > chess.square_rank(king) for square in self.free_squares(side))
            yield groups.RACE_STEPS, SIDE[side], chess.square_rank(king), steps
        elif self.variant == "atomic":
            exploding = {square for victim in self.victims(side) - self.ring[side] for square in self.blast(victim)}
            for piece in set(map(self.describe, exploding)):
                yield groups.EXPLOSIONS, SIDE[side], *piece, self.king[THEM] in self.ring[US]
        elif self.variant in ("antichess", "horde"):
            yield groups.ARMY, SIDE[side], len(self.squares_of(side))

    def safe_drop_checks(self, side, kind):
        empty = self.check_squares(side, kind) - set(self.board.piece_map())
        if kind == chess.PAWN:
            empty -= set(chess.SquareSet(chess.BB_BACKRANKS))
        return {square for square in empty if self.is_safe(side, square, helpers=1)}

    def pocket_features(self, side):
        for kind in BELOW_KING:
            in_hand = self.original.pockets[self.real_color[side]].count(kind)
            for copy in range(min(in_hand, 8)):
                yield groups.POCKETS, SIDE[side], kind - 1, copy
            safe = self.safe_drop_checks(side, kind)
            for is_near, squares in {True: safe & self.ring[not side], False: safe - self.ring[not side]}.items():
                if squares:
                    yield groups.DROP_CHECKS, SIDE[side], kind - 1, is_near, len(squares) > 1, in_hand > 0
        for square in chess.SquareSet(self.original.promoted & self.original.occupied_co[self.real_color[side]]):
            yield groups.PROMOTED, *self.describe(self.turned(square))

    def move_features(self, move):
        """A feature that needs a missing king is left out."""
        origin = None if move.drop else self.turned(move.from_square)
        target = self.turned(move.to_square)
        kind = move.drop or self.board.piece_type_at(origin)
        mover = kind + 5 if move.drop else kind - 1
        sort = move.promotion - 1 if move.promotion else 0
        if self.original.is_castling(move):
            file = 6 if self.original.is_kingside_castling(move) else 2
            target = self.turned(chess.square(file, chess.square_rank(move.from_square)))
            sort = 6
        attacks = self.attacks_from(US, move.promotion or kind, target, vacated=origin)
        theirs = self.squares_of(THEM)
        captured = self.board.piece_type_at(target) if target in theirs else None
        if self.original.is_en_passant(move):
            captured = chess.PAWN

        yield groups.MOVE_TARGET, mover, target
        if move.drop:
            yield groups.MOVE_POCKET, kind - 1, min(self.original.pockets[self.original.turn].count(kind), 8) - 1
        else:
            yield groups.MOVE_ORIGIN, kind - 1, origin
        check = 0
        if self.king[THEM] is not None:
            yield groups.MOVE_THEIR_KING, mover, *offsets(target, self.king[THEM], 4)
            uncovers = origin in self.blockers(THEM) and not chess.ray(origin, self.king[THEM]) & 1 << target
            check = 2 if uncovers else self.king[THEM] in attacks
        if self.king[US] is not None:
            yield groups.MOVE_OUR_KING, mover, *offsets(target, self.king[US], 3), self.original.is_check()

        least_attacker = min(self.attackers[THEM][target], default=NO_PIECE + 1) - 1
        is_push = kind == chess.PAWN and not move.drop and chess.square_file(origin) == chess.square_file(target)
        is_defended = len(self.attackers[US][target]) >= (1 if move.drop or is_push else 2)
        yield groups.MOVE_TACTICS, mover, captured - 1 if captured else NO_PIECE, check, least_attacker, is_defended
        threat = self.threat_to(kind, origin)
        yield groups.MOVE_SAFETY, mover, threat, sort, self.loses(kind, origin, target, captured)
        seems_to_lose = self.can_be_lost(kind, target) and (self.fears_lesser(US, kind, target) or not is_defended)
        yield (
            groups.MOVE_RISKS,
            mover,
            threat,
            sort,
            self.loses(kind, origin, target, captured) if captured else seems_to_lose,
        )

        flights = self.free_squares(THEM)
        capturer = bool(self.attackers[THEM][target]) + self.is_guarded(THEM, target)
        yield groups.MOVE_FLIGHTS, mover, bool(check), min(len(flights), 3), min(len(flights - attacks), 3), capturer
        hanging = {square for square in self.victims(THEM) - {origin} if not self.attackers[US][square]}
        covered = min(len(attacks & self.their_safe_checks), 2)
        fills = target in self.their_safe_checks
        yield groups.MOVE_DEFENCE, mover, fills, covered, bool(attacks & hanging), bool(self.attackers[THEM][target])

        victims = {square for square in attacks & theirs if self.board.piece_type_at(square) != chess.KING}
        victim_bits = sum({1 << self.board.piece_type_at(square) - 1 for square in victims})
        yield groups.MOVE_THREATS, mover, victim_bits, any(not self.attackers[THEM][square] for square in victims)
        yield self.last_move_feature(mover, origin, target, captured, attacks)

    def threat_to(self, kind, origin):
        if origin is None or not self.attackers[THEM][origin]:
            return 0
        if self.fears_lesser(US, kind, origin):
            return 3
        return 1 if self.attackers[US][origin] else 2

    @functools.cached_property
    def their_safe_checks(self):
        squares = set()
        for kind in BELOW_KING:
            squares |= {square for square in self.checking_targets(THEM, kind) if self.is_safe(THEM, square, helpers=2)}
            if self.variant == "crazyhouse" and self.original.pockets[self.real_color[THEM]].count(kind):
                squares |= self.safe_drop_checks(THEM, kind)
        return squares

    def can_be_lost(self, kind, target):
        return self.variant not in ("atomic", "antichess") and kind != chess.KING and bool(self.attackers[THEM][target])

    def loses(self, kind, origin, target, captured):
        if not self.can_be_lost(kind, target):
            return False
        after = self.board.copy()
        if origin is not None:
            after.remove_piece_at(origin)
        after.set_piece_at(target, chess.Piece(kind, US))
        return best_recapture(after, THEM, target) > WORTH.get(captured, 0)

    def last_move_feature(self, mover, origin, target, captured, attacks):
        theirs = self.squares_of(THEM)
        if self.variant == "atomic":
            lost = self.blast(target) | {origin} if captured else set()
            if captured and target not in theirs:
                lost = lost - {target} | {target - 8}
            officers = {square for square in lost if self.board.piece_type_at(square) != chess.PAWN}
            gains = [min(max(len(side & theirs) - len(side - theirs), -4), 4) + 4 for side in (lost, officers)]
            return groups.MOVE_EXPLOSION, mover, *gains, not lost and bool(attacks & self.ring[THEM] & theirs)
        if self.variant == "antichess":
            after = self.board.copy()
            after.remove_piece_at(origin)
            counts = [after.attackers(THEM, target), attacks & theirs, self.victims(THEM) - {origin}]
            return groups.MOVE_FORCES, mover, *(min(len(squares), 3) for squares in counts)
        their_ring = attacks & self.ring[THEM]
        unguarded = sum(not self.is_guarded(THEM, square) for square in their_ring)
        defended = sum(bool(self.attackers[THEM][square]) for square in attacks & self.ring[US])
        return groups.MOVE_RINGS, mover, min(len(their_ring), 3), min(unguarded, 2), min(defended, 2)

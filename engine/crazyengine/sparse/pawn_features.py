"""The features of the pawn structure, and of the pieces that it makes good or bad. `groups` says what each means."""

from crazyengine.encoding.tactics import front_span, passed_pawns
from crazyengine.jit import inline, kernel
from crazyengine.rules.attacks import forward, sideways
from crazyengine.rules.bitboards import FILE_A, FILE_BITS, LIGHT_SQUARES, bit, lsb, popcount
from crazyengine.rules.position import BISHOP, KNIGHT, NO_SQUARE, PAWN, PIECE_TYPES, ROOK, Position, occupied, pieces_of
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import (
    THEM,
    US,
    AttackMaps,
    add_feature,
    file_offset,
    has_group,
    has_square,
    piece_slot,
    rank_offset,
)


@inline
def _pawn_files(board: Position, side: int) -> int:
    pawns = pieces_of(board, side, PAWN)
    return pawns | front_span(pawns, US) | front_span(pawns, THEM)


@inline
def _rank_for(side: int, square: int) -> int:
    return square >> 3 if side == US else 7 - (square >> 3)


@inline
def _distance(square: int, other: int) -> int:
    return max(abs(rank_offset(square, other)), abs(file_offset(square, other)))


@inline
def _add_weak_pawns(board: Position, maps: AttackMaps, side: int) -> None:
    pawns = pieces_of(board, side, PAWN)
    enemy_files = _pawn_files(board, side ^ 1)
    isolated = pawns & ~sideways(_pawn_files(board, side))
    doubled = pawns & front_span(pawns, side ^ 1)
    backward = pawns & ~isolated & ~sideways(pawns | front_span(pawns, side)) & ~enemy_files
    by_weakness = (isolated, doubled, backward)
    for weakness in range(len(by_weakness)):
        weak = by_weakness[weakness]
        while weak:
            square = lsb(weak)
            weak &= weak - 1
            add_feature(maps, groups.WEAK_PAWNS, (side, weakness, square & FILE_BITS, has_square(enemy_files, square)))


@inline
def _add_pawn_contacts(board: Position, maps: AttackMaps) -> None:
    ours = pieces_of(board, US, PAWN)
    theirs = pieces_of(board, THEM, PAWN)
    by_contact = (ours & ours << 1 & ~FILE_A, theirs & theirs << 1 & ~FILE_A, theirs & forward(ours, US))
    for contact in range(len(by_contact)):
        pawns = by_contact[contact]
        while pawns:
            add_feature(maps, groups.PAWN_CONTACTS, (contact, lsb(pawns)))
            pawns &= pawns - 1


@inline
def _add_open_files(board: Position, maps: AttackMaps, side: int) -> None:
    own_files = _pawn_files(board, side)
    enemy_files = _pawn_files(board, side ^ 1)
    for piece in range(ROOK, PIECE_TYPES):
        pieces = pieces_of(board, side, piece)
        while pieces:
            square = lsb(pieces)
            pieces &= pieces - 1
            coordinates = (side, piece - ROOK, has_square(own_files, square), has_square(enemy_files, square))
            add_feature(maps, groups.OPEN_FILES, coordinates)


@inline
def _add_bishops_pawns(board: Position, maps: AttackMaps, side: int) -> None:
    bishops = pieces_of(board, side, BISHOP)
    while bishops:
        color = LIGHT_SQUARES if has_square(LIGHT_SQUARES, lsb(bishops)) else ~LIGHT_SQUARES
        bishops &= bishops - 1
        own_pawns = min(popcount(pieces_of(board, side, PAWN) & color), 7)
        enemy_pawns = min(popcount(pieces_of(board, side ^ 1, PAWN) & color), 7)
        add_feature(maps, groups.BISHOPS_PAWNS, (side, own_pawns, enemy_pawns))


@inline
def _add_outposts(board: Position, maps: AttackMaps, side: int) -> None:
    holes = ~sideways(front_span(pieces_of(board, side ^ 1, PAWN), side ^ 1))
    minors = holes & (pieces_of(board, side, KNIGHT) | pieces_of(board, side, BISHOP))
    while minors:
        square = lsb(minors)
        minors &= minors - 1
        is_supported = has_square(maps.attacks[piece_slot(side, PAWN)], square)
        add_feature(maps, groups.OUTPOSTS, (side, maps.piece_on[square] - KNIGHT, square >> 3, is_supported))


@inline
def _add_passers(board: Position, maps: AttackMaps, side: int) -> None:
    own_king = maps.king[side]
    enemy_king = maps.king[side ^ 1]
    attacked = maps.attacked[side ^ 1]
    pawns = passed_pawns(board, side)
    while pawns:
        square = lsb(pawns)
        pawns &= pawns - 1
        rank = _rank_for(side, square)
        stop = forward(bit(square), side)
        is_hindered = front_span(bit(square), side) & (attacked | occupied(board)) != 0
        hindrance = 3 if stop & occupied(board) else 2 if stop & attacked else 1 if is_hindered else 0
        promotion_square = square & FILE_BITS | (56 if side == US else 0)
        # By the rule of the square, in which the side to move is a step ahead.
        runs_away = enemy_king == NO_SQUARE or _distance(enemy_king, promotion_square) - side > 7 - rank
        add_feature(maps, groups.PASSER_PATHS, (side, rank, hindrance, runs_away, stop & maps.attacked[side] != 0))
        if stop and own_king != NO_SQUARE and enemy_king != NO_SQUARE:
            own_distance = min(_distance(own_king, lsb(stop)), 5)
            enemy_distance = min(_distance(enemy_king, lsb(stop)), 5)
            add_feature(maps, groups.PASSER_KINGS, (side, rank, own_distance, enemy_distance))


@kernel
def add_pawn_features(board: Position, maps: AttackMaps) -> None:
    for side in range(2):
        if has_group(maps, groups.WEAK_PAWNS):
            _add_weak_pawns(board, maps, side)
        if has_group(maps, groups.OPEN_FILES):
            _add_open_files(board, maps, side)
        if has_group(maps, groups.BISHOPS_PAWNS):
            _add_bishops_pawns(board, maps, side)
        if has_group(maps, groups.OUTPOSTS):
            _add_outposts(board, maps, side)
        if has_group(maps, groups.PASSER_PATHS) or has_group(maps, groups.PASSER_KINGS):
            _add_passers(board, maps, side)
    if has_group(maps, groups.PAWN_CONTACTS):
        _add_pawn_contacts(board, maps)
    ours = maps.king[US]
    theirs = maps.king[THEM]
    if ours != NO_SQUARE and theirs != NO_SQUARE:
        add_feature(maps, groups.OPPOSITION, (abs(rank_offset(ours, theirs)), abs(file_offset(ours, theirs))))

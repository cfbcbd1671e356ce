"""The groups of features. A group is an array of table rows, and a feature is one cell of it.

The comment on a group names its axes. "Side" is 0 for the side to move and 1 for its opponent. Squares are those of the
turned board that `attack_maps` describes. Models store only the groups' names, so a released group must never change.
"""

from typing import NamedTuple


class FeatureGroup(NamedTuple):
    number: int  # It tells the groups apart, and is their index in `AttackMaps.first_rows`.
    shape: tuple[int, ...]


# The features of a position.

# Side, piece, square, whether it is attacked, whether it is defended.
PIECES = FeatureGroup(0, (2, 6, 64, 2, 2))
# The same, in place of PIECES, when the horde is to move. Its game has little in common with that of its opponent.
HORDE_PIECES = FeatureGroup(1, (2, 6, 64, 2, 2))
# Whether the position is a repetition, whether en passant is possible, and the half-move clock in steps of 16.
STATE = FeatureGroup(2, (2, 2, 7))
# Side, piece, and whether it is attacked by a lesser piece rather than attacked and undefended.
THREATS = FeatureGroup(3, (2, 6, 2))
# Side, knight to queen, and how many squares such pieces attack that hold no own piece and no enemy pawn attacks.
MOBILITY = FeatureGroup(4, (2, 4, 16))
# Side, piece, and how many of them are on the board.
MATERIAL = FeatureGroup(5, (2, 6, 9))
# Side and square.
PASSED_PAWNS = FeatureGroup(6, (2, 64))
# The variant's code.
VARIANT = FeatureGroup(7, (8,))

# These need a king that can be checked.

# The king's side, and the side, type, rank offset and file offset of a piece within two squares of it.
NEAR_KING = FeatureGroup(8, (2, 2, 6, 5, 5))
# A square next to a king that is attacked or unguarded: the king's side, the rank and file offset, the occupant (none,
# own, enemy), the number of attackers up to two, and whether a piece other than the king guards it.
KING_RING = FeatureGroup(9, (2, 3, 3, 3, 3, 2))
# Side, the number of squares that its king can step to, the attacked squares next to it, and whether it is in check.
KING_SAFETY = FeatureGroup(10, (2, 9, 9, 2))
# Side, the rook's file, and whether the board is mirrored.
CASTLING = FeatureGroup(11, (2, 8, 2))
# The side that could give check, its piece, and whether it could do so from a safe square.
CHECKS = FeatureGroup(12, (2, 5, 2))
# The king's side, and the side and type of a piece that alone shields it from a slider.
BLOCKERS = FeatureGroup(13, (2, 2, 6))

# Each of these belongs to one rule.

# Side, piece, and its first to eighth copy in the pocket. Three knights set three features.
POCKETS = FeatureGroup(14, (2, 5, 8))
# A safe check by a drop: side, piece, whether next to the king, whether on several squares, whether it is in hand.
DROP_CHECKS = FeatureGroup(15, (2, 5, 2, 2, 2))
# The side and type of a piece that was a pawn.
PROMOTED = FeatureGroup(16, (2, 6))
# Side, 3 less the checks that it still needs (at least 0), and how many kinds of its pieces could give one, up to two.
CHECKS_GIVEN = FeatureGroup(17, (2, 4, 3))
# Side, its king's distance from the hill, and whether the king has a free square that is nearer.
HILL = FeatureGroup(18, (2, 4, 2))
# The ranks of both kings, counted so that the goal is the last, and whether Black is to move, who may draw level after
# White has arrived.
RACE = FeatureGroup(19, (8, 8, 2))
# Side, its king's rank, and the number of free squares on the next rank.
RACE_STEPS = FeatureGroup(20, (2, 8, 4))
# The side that could capture, the side and type of a piece that would then explode, and whether the kings touch.
EXPLOSIONS = FeatureGroup(21, (2, 2, 6, 2))
# How many pieces each side could capture, up to three.
FORCED_CAPTURES = FeatureGroup(22, (4, 4))
# Side, and the number of its pieces. Antichess and horde end when that reaches zero.
ARMY = FeatureGroup(23, (2, 37))

# The features of a move. A "mover" is the type of a piece that moves, or 6 plus the type of a dropped one.
# A dropped king counts as a queen.

# Mover and target square.
MOVE_TARGET = FeatureGroup(24, (11, 64))
# Piece and origin square.
MOVE_ORIGIN = FeatureGroup(25, (6, 64))
# For a drop, in place of MOVE_ORIGIN: the piece, and how many of them are in hand, from one to eight.
MOVE_POCKET = FeatureGroup(26, (5, 8))
# Mover, and the target's rank and file offset from the enemy king, up to four.
MOVE_THEIR_KING = FeatureGroup(27, (11, 9, 9))
# Mover, the target's rank and file offset from the own king, up to three, and whether that king is in check.
MOVE_OUR_KING = FeatureGroup(28, (11, 7, 7, 2))
# Mover, captured piece, check (none, direct, discovered), the least attacker of the target, whether it is defended.
MOVE_TACTICS = FeatureGroup(29, (11, 7, 3, 7, 2))
# Mover, the threat to it where it stands (none, attacked, hanging, attacked by a lesser piece), the move's kind
# (normal, the piece promoted to, castling), and whether it loses material by static exchange.
MOVE_SAFETY = FeatureGroup(30, (11, 4, 7, 2))
# Mover, a bit for each enemy type from pawn to queen that it then attacks, and whether one of those is undefended.
MOVE_THREATS = FeatureGroup(31, (11, 32, 2))
# Mover, and the squares that it then attacks next to the enemy king: all, and the unguarded ones. Last, the attacked
# squares next to the own king that it then defends.
MOVE_RINGS = FeatureGroup(32, (11, 4, 3, 3))
# In atomic, in place of MOVE_RINGS: the piece, the explosion's gain in pieces from -4 to 4, the same for pieces other
# than pawns, and whether it then attacks a piece next to the enemy king.
MOVE_EXPLOSION = FeatureGroup(33, (6, 9, 9, 2))
# In antichess, in place of MOVE_RINGS: the piece, how many enemy pieces could then capture it, how many it could
# capture, and how many other pieces of ours are attacked, each up to three.
MOVE_FORCES = FeatureGroup(34, (6, 4, 4, 4))

# A layout has the following groups only if its name says so.

# The side and type of a piece, and the side, type and square of one that it attacks or defends.
ATTACK_PAIRS = FeatureGroup(35, (2, 6, 2, 6, 64))

# Like MOVE_SAFETY, but quicker: for a move that captures nothing, a look at the attack maps replaces static exchange.
MOVE_RISKS = FeatureGroup(36, (11, 4, 7, 2))
# Mover, whether it checks, the enemy king's flight squares before and after, each up to three, and who could capture
# it (nobody, only the king, another piece).
MOVE_FLIGHTS = FeatureGroup(37, (11, 2, 4, 4, 3))
# Mover, whether it fills a square from which the enemy could check safely, how many such squares it then covers, up to
# two, whether it then defends a hanging piece, and whether it can be captured.
MOVE_DEFENCE = FeatureGroup(38, (11, 2, 3, 2, 2))

# All of a side's material in one feature, since endings are won or drawn by their whole: side, pawns, knights, bishops
# and rooks, each up to two, and whether it has a queen. Bishops are 3 if each side has one, of opposite colours.
MATERIAL_SETS = FeatureGroup(39, (2, 3, 3, 4, 3, 2))

# These serve variants that Lichess does not have.

# Whether Black is to move, where the rules treat the colours differently.
BLACK_TO_MOVE = FeatureGroup(40, (2,))
# Side, and the checks that it still needs.
CHECKS_LEFT = FeatureGroup(41, (2, 10))
# A type that must not die out: side, piece, how many it can spare (up to three), how many are attacked (up to two), and
# whether one of those is undefended.
LAST_PIECES = FeatureGroup(42, (2, 6, 4, 3, 2))
# Side, and the kings in its pocket, up to three.
KINGS_IN_HAND = FeatureGroup(43, (2, 4))
# Like MOVE_FORCES, but by mover and in a slot of its own, for forced captures in a game that turns on a king.
MOVE_OFFERS = FeatureGroup(44, (11, 4, 4, 4))

# These look a move ahead. Where a comment has "for each", a position may have the same feature several times.

# For each piece that can be captured: the capturing side, the victim, and what the least attacker gains by static
# exchange (a loss, nothing, a pawn or two, more).
EXCHANGES = FeatureGroup(45, (2, 5, 4))
# For each more valuable or undefended piece that a safe move would attack: the side, the piece that moves, and the
# victim. The victim 5 stands for two at once, of which one may be the king.
FORKS = FeatureGroup(46, (2, 5, 6))
# Side, piece, and what it could do in atomic by a move that captures nothing: threaten to blow up the king (from no,
# one or several safe squares), do so safely in two ways, check from next to the king, or safely threaten a queen.
BLAST_THREATS = FeatureGroup(47, (2, 5, 6))
# For each capture in atomic: side, piece, and the explosion's gain in pawns from -4 to 8, or last the king.
BLAST_GAINS = FeatureGroup(48, (2, 5, 14))

# These describe the pawn structure. A game with a horde has none of them, since its pawns would crowd the rest out.

# Side, the weakness (isolated, doubled, backward on a half-open file), the file, and whether that has an enemy pawn.
WEAK_PAWNS = FeatureGroup(49, (2, 3, 8, 2))
# The contact (our pawns side by side, theirs, their pawn rams ours), and the square of the right or upper pawn.
PAWN_CONTACTS = FeatureGroup(50, (3, 64))
# Side, rook to king, and whether its file has an own pawn, and an enemy one.
OPEN_FILES = FeatureGroup(51, (2, 3, 2, 2))
# For each bishop: the side, and the own and the enemy pawns on its colour, up to seven.
BISHOPS_PAWNS = FeatureGroup(52, (2, 8, 8))
# A knight or bishop that no pawn can drive away: side, which of the two, rank, and whether a pawn defends it.
OUTPOSTS = FeatureGroup(53, (2, 2, 8, 2))
# A passed pawn: side, its rank for that side, what is in its way (nothing, something further on, an attack on its next
# square, a piece there), whether the enemy king is too far to catch it, and whether its next square is defended.
PASSER_PATHS = FeatureGroup(54, (2, 8, 4, 2, 2))
# The same side and rank, and the distances of the own and the enemy king from its next square, up to five.
PASSER_KINGS = FeatureGroup(55, (2, 8, 6, 6))
# The ranks and the files between the kings.
OPPOSITION = FeatureGroup(56, (8, 8))

# These serve forced captures. `forcing_features` says what an offer is.

# Side, the piece that it could offer, the piece that would take it, and on how many squares, from one to three.
OFFERS = FeatureGroup(57, (2, 6, 6, 3))
# For each square of an offer: the offering side, the piece that would take, how many pieces that would attack next (up
# to two), and whether the offering side and the other one attack the square twice.
BAITS = FeatureGroup(58, (2, 6, 3, 2, 2))
# Side, piece or 6 for all, its moves after which it is neither attacked nor attacks, and whether the side must capture.
TEMPI = FeatureGroup(59, (2, 7, 16, 2))
# For each capture: side, piece, victim, how many pieces it would attack next (up to two), whether the victim is
# defended, and whether the side has no other capture.
CAPTURE_CHAINS = FeatureGroup(60, (2, 6, 6, 3, 2, 2))
# With few pieces left, for each pair: our piece, theirs, its rank offset and its distance in files, up to four.
PIECE_OFFSETS = FeatureGroup(61, (6, 6, 9, 5))
# The piece, the least one that could then take it, how many of ours that would attack next (up to three), whether the
# target is defended, and how many other pieces we attack (up to two).
MOVE_CHAINS = FeatureGroup(62, (6, 7, 4, 2, 3))
# The piece, the squares on which the enemy could make it an offer after the move (up to five) and before (up to three),
# and whether it then attacks a piece.
MOVE_EXPOSURE = FeatureGroup(63, (6, 6, 4, 2))

# These are the names that the setting `features` and a layout's name use.
GROUPS = {name.lower(): group for name, group in dict(globals()).items() if isinstance(group, FeatureGroup)}
MOVE_GROUPS = {group for name, group in GROUPS.items() if name.startswith("move_")}
GROUP_COUNT = len(GROUPS)

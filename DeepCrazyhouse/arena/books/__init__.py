"""Reading files of positions: opening books and puzzles.

`reader` tells the format of each book file by its content, and has `epd`, `pgn` or `polyglot` turn it into the entries
of a `book`. `puzzle_files` reads Lichess's CSV, and test suites through `epd`.
"""

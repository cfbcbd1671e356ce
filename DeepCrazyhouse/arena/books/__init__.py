"""Reading files of positions: opening books and puzzles.

`archives` finds the files in a folder, a zip or a tar archive. `reader` tells the format of each book file by its
content, and has `epd`, `pgn` or `polyglot` turn it into the entries of a `book`. `puzzle_files` reads Lichess's CSV,
and test suites through `epd`. Few of these formats name their variant, so `variant_check` warns of a file that seems
to be meant for another one.
"""

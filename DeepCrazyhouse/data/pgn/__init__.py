"""From the user's files to games whose moves are known to be legal.

1. Bytes. `inputs` finds the files, and `sources` reads each as a stream of text, with the help of `compression`,
   `tar_files` and `json_games`. `chunks` cuts the stream between games, so that several workers can share a file.
2. Tokens. `scanner` splits a chunk into games without a board, and fills the arrays of `main_lines`. It uses
   `characters`, `tags`, `notation`, `comments` and `result_markers` to read the text, and `game_scores` and
   `engine_scores` for evaluations. `tokens` describes how it packs a written move.
3. Games. `reader.read_chunk` drives steps 2 and 3. It applies `filters` to a `scanned_chunk`, and
   `game_variants`, which holds the one rule for a game's variant and reads the tags with `variant_tags`.
   `legality` plays the remaining games, and `resolution` finds the legal move for each token. `languages` and `results`
   then judge the doubtful games, and `bad_games` describes those that were skipped.

`reasons` lists why a game may be skipped, and `limits` how large it may be. For xiangqi, `xiangqi_reader` takes the
place of steps 2 and 3. `outlines` lists the games of a text for readers that take them one by one, `documents` reads
them with their comments and variations, and `identity` hashes a game's players and date. `appending` adds games to a
user's file.
"""

"""A dataset on disk, and the ways to read it and to add to it.

A dataset is a folder of parts, which are zip files of games, and a `manifest` that lists them. `parts` builds a part,
`part_reader` reads one, and `planes` handles the parts that also hold a network's inputs. `dataset` opens a folder
for reading, and `dump` turns its games back into PGN.

Everything that adds games goes through `dataset_writer`: the converter does so directly, and self-play and the
teachers by way of `game_store`. `game_keys` hashes games, so that `overlap` can count duplicates and `replaced` can
tell which games a changed file has lost.

CrazyAra's folders have no manifest. `inferred_manifest` makes one in memory from what `crazyara_zips` and
`recordio_parts` find there.
"""

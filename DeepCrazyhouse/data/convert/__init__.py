"""The converter, which adds the games of PGN files, and scored positions, to a dataset.

`converter` is the public class, with CrazyAra's arguments. It hands a `request` to `conversion`, which opens the
dataset, runs the work and reports on it with the help of `messages`.

`source_chunks` cuts each input into chunks of text, and `bundles` makes one input of many small files. `scheduler`
decides which chunks must be converted and which are stored already. `chunk_queue` sends the former to the workers, and
records the results in the input's order. A worker runs `chunk_task`, which turns one chunk into parts and asks
`lookalike` whether its games seem to be another variant.

`selection` runs the same queue in memory, for `imitate` and CrazyAra's `filter_pgn`, which write no dataset.
"""

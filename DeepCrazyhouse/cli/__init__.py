"""The command line. Every command parses its arguments, calls the library, and prints the result.

`main` finds the commands and turns errors into messages. The commands are grouped by topic in `data`, `models`,
`reinforcement`, `strength`, `playing`, `analysis`, `experiments` and `teachers`. Each is a function under the decorator
in `command`, takes shared `options`, and returns the object that `--json` prints. For people, `formatting` turns that
object into lines, and `wrapping` fits them into 80 columns. `uci` is the entry point of the engine.

A command imports the library inside its function, so that `--help` need not wait for Numba or a framework.
"""

"""The UCI engine.

`main` reads the commands and answers the urgent ones. It passes the others to a `session`, which holds the model and
the position and runs the search. Only the session is slow to import, so `uci` is answered without it.

`compilation` compiles the search in the background, and `memory` fits its tree into the machine.
`options` declares the options, and `go` parses the limits of a search. `info` writes what the search reports, and
`bench` runs a fixed set of searches.
"""

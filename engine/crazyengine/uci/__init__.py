"""The UCI engine.

`main` reads the commands and answers the urgent ones. It passes the others to a `session`, which holds the position and
the Engine. Only the session is slow to import, so `uci` is answered without it.

`go` parses the limits of a search, and `bench` runs a fixed set of searches.
"""

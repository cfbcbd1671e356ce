"""The page of `deepcrazyhouse play`.

The browser holds each game, and sends it with every request. So the server keeps nothing that a crash could lose.
`server` listens and guards, and `routes` answers. `positions` applies the rules, `files` reads and writes FEN and PGN,
and `opponents` runs the searches. The page itself is in static/, where main.js is the way in.
"""

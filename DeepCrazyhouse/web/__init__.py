"""The page of `deepcrazyhouse play`.

The browser holds each game, and sends it with every request. `server` listens and guards, and `routes` answers.
`variants` makes the boards and knows what differs between them, and `positions` applies the rules. `studies` turns a
game into the page's tree and back, `files` opens a FEN or PGN, and `library` keeps the user's games on disk.
`opponents` runs the searches, and `reviews` the reviews. The page itself is in static/, where main.js is the way in.
"""

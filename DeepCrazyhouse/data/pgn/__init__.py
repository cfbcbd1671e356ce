"""Reading PGN: files to chunks, chunks to tokens, tokens to legal moves."""

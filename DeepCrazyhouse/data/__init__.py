"""From PGN to a dataset, and from a dataset to shuffled batches."""

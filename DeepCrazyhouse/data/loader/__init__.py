"""The loader: from a dataset's parts to shuffled samples, and from those to batches."""

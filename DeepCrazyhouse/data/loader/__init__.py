"""The loader turns a dataset's parts into training batches.

`stream` decides which samples go into which batch, and names them as `records.SampleRows`. `batches` encodes those
rows into a `records.Batch`, with the help of `xiangqi` for that game.
"""

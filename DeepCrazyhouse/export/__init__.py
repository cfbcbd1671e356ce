"""Writes the model files that are used in play. This is the work of the commands `export` and `quantize`.

`exporter` turns a run or a model into files that are checked against the trainer's outputs. It uses `float16`,
`mxnet_models` and `crazyara` for those forms. `quantize` makes an int8 model, for MXNet with `mxnet_int8`, and
compares it with the original in accuracy and `speed`. Before any work, both ask `claims` whether they may write their
files.
"""

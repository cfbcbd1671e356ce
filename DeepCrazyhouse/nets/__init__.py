"""Networks. Each is defined once, as an ONNX graph, which the back ends train and the runtimes play.

A new network is written with the `builder`. An existing one comes from `model_files`, which turns to `importing` for
another tool's ONNX file and to `mxnet` for MXNet's files. Either way the result is an `onnx.ModelProto`, which `models`
inspects and changes.

To train a model, `onnx_nodes` lists its nodes, and `mxnet` or `pytorch` maps each node to a layer of that framework.
`verify` writes a model only if it computes what it should.
"""

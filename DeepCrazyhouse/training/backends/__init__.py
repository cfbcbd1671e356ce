"""The frameworks that compute gradients. Each framework is imported only when it is chosen.

`base` defines what the training loop needs of a back end, and `choice` picks and opens one. `gluon` and `pytorch`
each run the network's ONNX graph with their own layers. `gluon_loss` and `pytorch_loss` compute the same loss.
"""

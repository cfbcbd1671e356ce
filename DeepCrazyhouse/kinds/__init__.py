"""The two kinds of network, as the trainer sees them. `crazyengine.kinds` is the engine's counterpart.

`base` says what a kind consists of. `convolutional` and `sparse` each hold all the code of one kind. `table` is the
only module that names them both: all other code gets a kind from there, and calls it or asks it for a capability.
"""

"""What the back ends of all kinds of network share. A back end holds a network and takes its training steps.

`base` defines what a back end is given and what it does. Each applies its gradient with one of the `optimizers`, apart
from the layers that `freezing` names, and reports `step_metrics`. Under torchrun, `distributed` keeps them in step.
"""

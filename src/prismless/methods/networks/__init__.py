"""The neural networks and their training. A network is a function of a dictionary of arrays."""

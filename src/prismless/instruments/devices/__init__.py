"""How a response changes with the parameters of its device."""

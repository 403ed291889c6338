"""The two networks, their losses and optimiser, and the nearest-neighbour index."""

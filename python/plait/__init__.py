"""Collective communication for training on Ethernet clusters. `plait.torch` is the backend."""

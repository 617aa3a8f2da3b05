"""The hubverse format: a hub's folder, its model output and its target data."""

"""Devices, precision, CUDA graphs, streams and batches: how the networks run, not what."""

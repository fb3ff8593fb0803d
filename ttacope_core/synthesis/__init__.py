"""Labelled RGB-D scenes, ray traced by the same code on the CPU and on CUDA."""

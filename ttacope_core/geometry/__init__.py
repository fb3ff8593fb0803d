"""Cameras, object crops and the pose solver, batched in torch."""

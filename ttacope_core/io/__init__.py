"""Atomic writes, and the tensor, pose and mesh files."""

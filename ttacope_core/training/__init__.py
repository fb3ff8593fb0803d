"""Supervised training of the pose network and the segmenter."""

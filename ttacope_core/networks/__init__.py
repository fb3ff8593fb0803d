"""The pose network, and the parts and files it shares with the segmenter."""

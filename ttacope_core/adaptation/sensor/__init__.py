"""Tunes both networks to an unfamiliar depth camera, on rendered scenes with its faults."""

"""Trains the refiner: by imitation on synthetic scenes, or pose-free from masks."""

"""Procedural shapes, in metres and in the object frame: z up, x forward."""

"""Pose refinement and tracking as action decisions, without CAD models."""

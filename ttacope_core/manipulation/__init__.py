"""From poses to picking: grasps, collision shapes, and where objects cannot be."""

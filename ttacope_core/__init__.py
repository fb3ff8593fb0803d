"""Category-level 6D object pose and size from RGB-D frames, with test-time adaptation."""

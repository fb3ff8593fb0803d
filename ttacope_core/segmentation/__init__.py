"""Instance masks: from the RGB-D Mask R-CNN, or given by the caller."""

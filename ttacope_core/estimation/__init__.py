"""One frame's poses, from its masks."""

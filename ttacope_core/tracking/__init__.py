"""Objects over time: identity, fusion across views, memory, and what is published."""

"""Test-time adaptation: what to learn from, the learning step, and the guard against harm."""

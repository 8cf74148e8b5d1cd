"""The exact solver in the unbounded plane, and applying it to any field."""

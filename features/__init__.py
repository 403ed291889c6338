"""Timelines, labels and point-in-time features, in Arrow and NumPy alone."""

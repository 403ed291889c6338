"""Helpers for columns of Arrow and NumPy, which know nothing of videos."""

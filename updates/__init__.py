"""Brings the live bundle up to date between runs, without training."""

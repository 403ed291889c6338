"""The Gate stage."""

"""`nextwatch serve`: a bundle behind HTTP."""

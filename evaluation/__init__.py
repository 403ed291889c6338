"""How good lists are on the hold-out, and what is good enough to publish."""

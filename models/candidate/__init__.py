"""The candidate network: which of all videos is watched next."""

"""How either network is trained."""

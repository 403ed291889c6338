"""How good the models are on the hold-out, beside simple baselines."""

"""Whether a model is good enough to publish."""

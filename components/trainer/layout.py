"""What is where in a Trainer's Model artifact."""

SAVED_MODEL_FOLDER = "Format-Serving"
STATE_FOLDER = "state"
"""What training can continue from."""
USER_VECTORS_FILE = "user_vectors.npy"
"""A sample of real ones, with which the index measures its recall."""

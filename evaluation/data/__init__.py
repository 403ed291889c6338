"""Whether the logs are fit to train on."""

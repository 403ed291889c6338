"""Whether the data is fit to train on."""

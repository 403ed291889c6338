"""What the stock Trainer component runs, for either network."""

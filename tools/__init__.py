"""What stands beside the pipeline: `init`, `check`, `inspect`, exports and the ablations."""

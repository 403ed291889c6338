"""`nextwatch init`: from files to a config that their owner can check and run."""

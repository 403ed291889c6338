"""The stages that check the logs and the examples."""

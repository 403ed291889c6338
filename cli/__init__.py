"""The `nextwatch` command."""

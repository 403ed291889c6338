"""What both networks are built from."""

"""The one pipeline definition, written out for other engines."""

"""A user's files, whatever their format and spelling, as typed columns."""

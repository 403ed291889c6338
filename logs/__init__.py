"""From the files that users have to each user's sorted activity, and the catalogue."""

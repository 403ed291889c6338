"""From the files that users have to sorted timelines."""

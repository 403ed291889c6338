"""Files on this machine and in buckets: reading, locks, privacy, and which files are ours."""

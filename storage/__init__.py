"""An output folder: its bundles and which is live, its locks, and which files are ours."""

"""What runs leave behind: their history, metadata, summaries and reports."""

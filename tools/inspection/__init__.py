"""`nextwatch inspect`: TFRecords, read back for people."""

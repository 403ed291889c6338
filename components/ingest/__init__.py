"""The Ingest stage and its Beam job."""

"""The DAG, its runner and the command line."""

"""The DAG, its local runner and the schedulers."""

"""The paper's experiments, rerun on a config's own logs."""

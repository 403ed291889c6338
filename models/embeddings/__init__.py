"""Embedding tables, which stay in host memory whatever device trains the layers."""

"""Vocabularies and quantiles, by TF-Transform."""

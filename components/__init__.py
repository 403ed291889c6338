"""The stages of a run, each under a thin TFX component."""

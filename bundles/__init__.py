"""An output folder's bundles, and which of them is live."""

"""The contracts: config, log columns, example features, bundle manifest and run summary."""

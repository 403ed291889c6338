"""The failures that are not faults of ours."""


class InputError(ValueError):
    """Bad config, data or bundle. The message names the file, column or key; commands exit 2."""


class StorageError(InputError):
    """A request to a bucket failed, which says nothing about what is there."""


class BrokenBundleError(InputError):
    """What is at the path is no whole bundle."""


class RefusedError(RuntimeError):
    """A model that must not be published. The message says why; commands exit 3."""

"""The blend: puts the sources' signals on one scale, the chance of being watched next."""

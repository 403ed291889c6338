"""The ranking network: how long an impression will be watched."""

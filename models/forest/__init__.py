"""The `forest` family: layers of random forests for two known sources."""

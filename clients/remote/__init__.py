"""The Python client of a voxsieve server. Start at `blocking.Client` or `client.AsyncClient`."""

"""The runner: the Ray driver that claims jobs and large datasets, and sees them through."""

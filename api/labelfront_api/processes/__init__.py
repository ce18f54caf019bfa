"""Child processes, which do whatever in a request takes time or memory that grows with the data."""

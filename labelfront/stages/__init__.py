"""The stages of a job, with or without a cluster."""

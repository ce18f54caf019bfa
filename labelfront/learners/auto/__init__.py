"""The guided search over more views, each with more to it."""

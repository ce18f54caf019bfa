"""Routes, web pages and the command line."""

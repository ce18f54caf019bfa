"""How people spell numbers, dates, categories and tags."""

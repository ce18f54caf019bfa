"""Fitted views, which turn rows as they were read into matrices."""

"""Rows with named columns, as a schema reads them. No row depends on another."""

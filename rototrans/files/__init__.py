"""Stored results, tables and image readers."""

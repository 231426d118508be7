"""Readers of what earlier releases stored. Only code that opens stored data imports this package."""

"""Deciding what a source means, before any of it is read as labels."""

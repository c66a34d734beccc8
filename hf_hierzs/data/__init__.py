"""Texts with their gold labels: from users' tables, and as datasets."""

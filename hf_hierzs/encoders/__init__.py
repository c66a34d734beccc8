"""Tokens, batches, precision and engines: what turns strings into vectors."""

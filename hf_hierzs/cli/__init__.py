"""The `hierzs` command."""

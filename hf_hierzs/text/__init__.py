"""Texts as a model reads them: their fields, cleaning, language and words. Nothing here imports PyTorch."""

"""What is saved of a model: its files, its card, its way to the Hub, and the migration of earlier formats."""

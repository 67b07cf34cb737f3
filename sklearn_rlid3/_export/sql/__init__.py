"""A model as one SQL expression."""

"""Responses, and the readers that make them."""

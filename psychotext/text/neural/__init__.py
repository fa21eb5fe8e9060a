"""TACNN and its baselines, in torch."""

"""Classical test theory."""

"""Choose parallel test forms from a bank."""

"""The scheduled worker."""

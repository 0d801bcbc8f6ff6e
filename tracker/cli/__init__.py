"""The ctrack command."""

"""Pure functions over numbers and documents."""

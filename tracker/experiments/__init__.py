"""Measuring and judging together: A/B, confirmation and bisection."""

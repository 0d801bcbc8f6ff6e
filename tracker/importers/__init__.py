"""Turns logs, traces and CSV files into run documents."""

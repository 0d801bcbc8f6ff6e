"""Runs inside the measured interpreter: Python 3.8 or newer, the standard library and torch only.

That interpreter need not have the tracker, so these modules import each other relatively; see boot.py.
"""

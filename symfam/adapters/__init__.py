"""Families in other libraries' terms."""

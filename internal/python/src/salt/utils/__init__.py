"""Helpers for extensions."""

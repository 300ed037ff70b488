"""The execution modules that extensions import directly."""

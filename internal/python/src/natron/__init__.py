"""The Python side of natron. The daemon calls the functions of these modules by name."""

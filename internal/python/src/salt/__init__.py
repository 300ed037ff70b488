"""The part of Salt's Python package that extensions commonly import, written anew on top of natron."""

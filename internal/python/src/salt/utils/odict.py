"""The ordered dict, under the name that older extensions import."""

from collections import OrderedDict

__all__ = ["OrderedDict"]

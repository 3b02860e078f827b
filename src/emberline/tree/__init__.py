"""Compiled stack trees: build, freeze, merge, descend, tabulate."""

"""Rewrites and analyses that do not depend on a back end: some of expressions, and some of nodes."""

"""The helpers that the vendor's own style of test imports."""

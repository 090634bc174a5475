"""On-chip buffers."""

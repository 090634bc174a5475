"""The vendor's import names. An active Jumar serves each package here as a top-level one."""

"""The vendor's add-ons."""

"""The names in the vendor's back end that projects import."""

"""The objects that users get back, and their files."""

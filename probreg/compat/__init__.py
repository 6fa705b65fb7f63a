"""All that differs between the supported versions of a library, and all use of its private API."""

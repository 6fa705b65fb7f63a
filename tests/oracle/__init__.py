"""The dense textbook version of each estimate. Only the test files import the package."""

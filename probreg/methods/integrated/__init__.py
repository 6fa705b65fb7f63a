"""The ways to fit a model with group terms, and what can make each misleading."""

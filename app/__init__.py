"""A terminal coding agent built around the provider's prefix cache."""

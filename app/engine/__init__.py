"""The agent loop, its sealed prefix, its history and its bill."""

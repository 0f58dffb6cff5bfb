"""The parts of `web_fetch`."""

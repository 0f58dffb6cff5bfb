"""One stylesheet for each pane or screen, and the themes."""

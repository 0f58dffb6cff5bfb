"""What each turn did to the files, kept outside the workspace so that rewind can undo it."""

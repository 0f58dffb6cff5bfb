"""What a model is sent: history, the guard on it, and compaction."""

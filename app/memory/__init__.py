"""Standing instructions, remembered facts, skills and custom commands."""

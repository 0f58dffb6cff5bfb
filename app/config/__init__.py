"""Settings, provider presets and prices, keys and project trust."""

"""One module a family of methods. Each lists its named variants in `PRESETS`."""

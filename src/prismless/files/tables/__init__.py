"""Finding the numbers in a table, and what labels them. docs/files.md states the rules."""

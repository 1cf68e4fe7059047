"""The `prismless` command: `main` parses the arguments, and `commands` hands them to the library."""

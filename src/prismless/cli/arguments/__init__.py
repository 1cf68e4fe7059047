"""Each command's arguments and help. Its work, in `commands`, is imported only when it runs."""

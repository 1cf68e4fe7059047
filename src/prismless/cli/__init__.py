"""The `prismless` command, with a file for each of its commands. They import what is slow only when run."""

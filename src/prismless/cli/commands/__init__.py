"""One module a command. Each reads its files, calls the library, and says what it wrote."""

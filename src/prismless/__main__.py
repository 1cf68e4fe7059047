"""`python -m prismless`."""

from prismless.cli.main import main

main()

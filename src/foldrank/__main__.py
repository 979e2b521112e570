"""Entry point of `python -m foldrank`."""

from foldrank.cli.main import main

main()

"""The entry point of `python -m alloyloop`."""

from alloyloop.cli import main

if __name__ == "__main__":
    main()

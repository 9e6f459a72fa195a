"""`python -m requant` is the `requant` command."""

from requant._cli import main

if __name__ == "__main__":
    raise SystemExit(main())

from tokenproof._base.exits import accidents_told_apart


def main() -> None:
    with accidents_told_apart(may_exit=True):  # Typer always ends in sys.exit
        from tokenproof import _cli

        _cli.main()


if __name__ == "__main__":
    main()

"""The subcommands: the only code that knows Hydra, argv or the terminal."""

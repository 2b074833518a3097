"""The subcommands of `widthlab`."""

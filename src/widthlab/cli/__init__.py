"""The `widthlab` command and its subcommands."""

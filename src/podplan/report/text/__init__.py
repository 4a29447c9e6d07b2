"""The wording of each command's result, written on a `Page` that the terminal, Markdown and HTML all draw."""

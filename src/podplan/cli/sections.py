"""Lists a command's options in `--help`: the most used first, and the rest under headings."""

import click

_MAIN = "Options"
_SECTIONS = {
    "A real cluster, in place of -c": (
        "live",
        "context",
        "kubeconfig",
        "user",
        "as_user",
        "as_group",
        "as_uid",
        "all_namespaces",
    ),
    "What to assume of production": ("grow", "grow_delay", "pool_label", "extended_resource_toleration", "without"),
    "Other options": ("recursive", "kind", "kube_version", "feature_gates", "plugins", "seed", "help"),
}


def write_options(command: click.Command, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    """Write the options in sections. A command that takes no -c has few, so it gets one section."""
    options = [param for param in command.get_params(ctx) if isinstance(param, click.Option)]
    few = all(option.name != "dumps" for option in options)
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in (_MAIN, *_SECTIONS)}
    for option in options:
        title = next((title for title, names in _SECTIONS.items() if option.name in names and not few), _MAIN)
        if record := option.get_help_record(ctx):
            sections[title].append(record)
    for title, records in sections.items():
        if records:
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)

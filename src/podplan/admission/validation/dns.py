"""Validates the dnsConfig and the hostAliases of a pod spec."""

import ipaddress
import re

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json

_SEARCH_LABEL = "_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SEARCH_DOMAIN = rf"{_SEARCH_LABEL}(\.{_SEARCH_LABEL})*"
_SEARCH_DOMAIN_RULE = names.regex_error(
    "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', "
    "and must start and end with an alphanumeric character",
    _SEARCH_DOMAIN,
    "example.com",
)


def _ip_address(text: str) -> names.NameErrors:
    try:
        ipaddress.ip_address(re.sub(r"\b0+(?=\d)", "", text))  # kube-apiserver allows leading zeros
    except ValueError:
        return ("must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)",)
    return ()


def check_dns_config(spec: Json, path: str, errors: FieldErrors) -> None:
    config = spec["dnsConfig"]
    servers = config.get("nameservers", [])
    if spec["dnsPolicy"] == "None" and not servers:
        errors.required(f"{path}.nameservers", "must provide at least one DNS nameserver when `dnsPolicy` is None")
    if len(servers) > 3:
        errors.invalid(f"{path}.nameservers", servers, "must not have more than 3 nameservers")
    for index, server in enumerate(servers):
        errors.invalid(f"{path}.nameservers[{index}]", server, *_ip_address(server))
    if len(config.get("searches", ())) > 32:
        errors.invalid(f"{path}.searches", config["searches"], "must not have more than 32 search paths")
    for index, search in enumerate(config.get("searches", ())):
        if search != "." and not re.fullmatch(_SEARCH_DOMAIN, search.removesuffix(".")):
            errors.invalid(f"{path}.searches[{index}]", search, _SEARCH_DOMAIN_RULE)
    for index, option in enumerate(config.get("options", ())):
        if not option.get("name"):
            errors.required(f"{path}.options[{index}]", "must not be empty")


def check_host_aliases(aliases: list[Json], path: str, errors: FieldErrors) -> None:
    for index, alias in enumerate(aliases):
        errors.invalid(f"{path}[{index}].ip", alias["ip"], *_ip_address(alias["ip"]))
        for position, name in enumerate(alias.get("hostnames", ())):
            errors.invalid(f"{path}[{index}].hostnames[{position}]", name, *names.subdomain(name))

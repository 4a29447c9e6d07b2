"""Turns a context into credentials and a connection pool, by client-go's rules. No error quotes a credential."""

import ipaddress
import warnings
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import quote, unquote
from urllib.request import getproxies

from podplan.live.client.address import Address
from podplan.live.client.exec_plugin import ExecPluginError, run_plugin
from podplan.live.client.kubeconfig import Context, kubeconfig_errors, read_context
from podplan.model.documents import Json, without
from podplan.model.errors import InputError, PodplanError

# isort: split
from kubernetes.client import Configuration  # kubeconfig has checked that the client is installed
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies
from kubernetes.config.kube_config import KubeConfigLoader
from urllib3 import HTTPHeaderDict, PoolManager, make_headers
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Url, parse_url

_CERTIFICATES = {"client-certificate", "client-certificate-data"}
_IMPLIES_TLS = {"certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify", *_CERTIFICATES}


class Login(NamedTuple):
    """All that is needed to make an authenticated request."""

    context: str
    server: Url
    """Without any `user:password@`, so that no error can quote it."""
    headers: HTTPHeaderDict
    pool: PoolManager
    has_proxy: bool


def log_in(address: Address) -> Login:
    """Read the credentials afresh, which runs any exec plugin. No API server is contacted."""
    context = read_context(address)
    with kubeconfig_errors(address):
        server = _server_of(context)
        headers = HTTPHeaderDict({"User-Agent": "podplan", "Accept": "application/json"})
        headers.extend(_impersonation_headers(address, context.user))
        # Credentials never cross a network in clear.
        user = _credentials(context) if server.scheme == "https" or _is_loopback(server) else {}
        configuration = _configuration(context, server, user)
        for token in configuration.api_key.values():
            headers["Authorization"] = token.strip()
        if not configuration.verify_ssl:  # the kubeconfig asks for that
            warnings.simplefilter("ignore", InsecureRequestWarning)
        _set_proxy(configuration, context, server)
        pool = RESTClientObject(configuration).pool_manager
    return Login(context.name, server, headers, pool, has_proxy=bool(configuration.proxy))


def _parse_url(text: str, default_scheme: str, what: str) -> Url:
    try:
        url = parse_url(text if "://" in text else f"{default_scheme}://{text}")
    except ValueError:
        url = Url()
    # An unescaped / ? or # in a password ends the host early, and leaves the @ in what follows.
    if not url.host or "@" in f"{url.request_uri}{url.fragment}":
        raise InputError(f"{what} is not a valid URL; percent-encode any / ? # in a password, and any @ in a path")
    return url


def _server_of(context: Context) -> Url:
    if "server" not in context.cluster:
        raise InputError(f"the cluster of context {context.name} has no server")
    scheme = "http" if _IMPLIES_TLS.isdisjoint(context.cluster | context.user) else "https"
    url = _parse_url(context.cluster["server"].rstrip("/"), scheme, f"the server of context {context.name}")
    return url._replace(auth=None)


def _is_loopback(url: Url) -> bool:
    try:
        return ipaddress.ip_address(str(url.host).strip("[]")).is_loopback
    except ValueError:
        return url.host == "localhost"


def _impersonation_headers(address: Address, user: Json) -> list[tuple[str, str]]:
    """Return the headers for `--as` and the like. Each flag takes the place of its field in the kubeconfig."""
    headers = [("Impersonate-Group", group) for group in address.as_group or user.get("as-groups", ())]
    if uid := address.as_uid or user.get("as-uid"):
        headers.append(("Impersonate-Uid", str(uid)))
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if name := address.as_user or user.get("as"):
        headers.append(("Impersonate-User", name))
    elif headers:
        raise InputError("a group or a UID can be impersonated only with a user: add --as")
    return [(header, value.encode().decode("latin-1")) for header, value in headers]  # sends a name as UTF-8


def _credentials(context: Context) -> Json:
    """Return the context's user, with its token file read and its exec plugin run."""
    user = without(context.user, "tokenFile", "exec")
    if file := context.user.get("tokenFile"):
        try:
            user["token"] = file.read_text(encoding="utf-8").strip() or user.get("token", "")
        except OSError:
            if "token" not in user:
                raise
    plugin = context.user.get("exec")
    if plugin and user.keys().isdisjoint({"token", "username", *_CERTIFICATES}):
        try:
            return user | run_plugin(plugin, context.cluster)
        except ExecPluginError as error:
            title = f"the credential plugin {plugin['command']} of context {context.name}"
            raise InputError(f"{title} failed: {error}") from None
    return user


def _configuration(context: Context, server: Url, user: Json) -> Any:
    """Have the official client load the certificates, and any auth provider's token."""
    kubeconfig = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": context.cluster | {"server": server.url}}],
        "users": [{"name": "only", "user": user}],
    }
    configuration = Configuration()
    KubeConfigLoader(kubeconfig, "only", config_persister=context.save).load_and_set(configuration)
    configuration.connection_pool_maxsize = 64
    return configuration


def _proxy_for(context: Context, server: Url) -> str | None:
    """Return the cluster's `proxy-url`, which NO_PROXY does not override, or else the environment's proxy."""
    if "proxy-url" in context.cluster:
        return str(context.cluster["proxy-url"])
    proxies = getproxies()
    if _is_loopback(server) or should_bypass_proxies(server.url, proxies.get("no", "")):
        return None
    return proxies.get(str(server.scheme))


def _set_proxy(configuration: Any, context: Context, server: Url) -> None:
    configuration.proxy = configuration.no_proxy = None
    text = _proxy_for(context, server)
    if not text:
        return
    what = f"the proxy of context {context.name}"
    proxy = _parse_url(text, "http", what)
    if proxy.scheme in ("socks5", "socks5h"):
        if find_spec("socks") is None:
            raise PodplanError("a SOCKS proxy needs PySocks: pip install PySocks")
        # As with kubectl, the proxy resolves the server's name, which may be known only behind it.
        configuration.proxy = proxy._replace(scheme="socks5h").url
    elif proxy.scheme in ("http", "https"):
        configuration.proxy = proxy._replace(auth=None).url
        if proxy.auth:
            configuration.proxy_headers = make_headers(proxy_basic_auth=unquote(proxy.auth))
    else:
        raise InputError(f"{what} must start with http://, https:// or socks5://")

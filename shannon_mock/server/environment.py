"""The environment variables that point a client at the mock."""

import json
import os
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from shannon_mock.server.factory import ApiServer
from shannon_mock.server.parent_proxy import parse_no_proxy
lazy from shannon_mock.server.tls import CertificateAuthority

_PRELOAD_DIRECTORY = Path(__file__).with_name("preload")
_PROXY_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
# LangChain prefers these to the standard variables.
_FRAMEWORK_PROXY_VARIABLES = ("OPENAI_PROXY", "ANTHROPIC_PROXY")
#: For each variable that names a CA bundle, the variables that its clients would read, by precedence.
CA_BUNDLE_SOURCES = {
    "SSL_CERT_FILE": ("SSL_CERT_FILE", "SSL_CERT_DIR"),
    "REQUESTS_CA_BUNDLE": ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    "CURL_CA_BUNDLE": ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
}


def build_sdk_variables(url: str, api_key: str) -> dict[str, str]:
    """Return the base URL and API key variables of the Shannon API, and of the OpenAI and Anthropic SDKs."""
    return {
        "SHANNON_BASE_URL": f"{url}/v1",
        "SHANNON_API_KEY": api_key,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": api_key,
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": api_key,
    }


def build_client_variables(
    server: ApiServer, api_key: str, environ: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return the SDK variables, and overrides for those in `environ` that could bypass `server`."""
    variables = {
        **build_sdk_variables(server.url, api_key),
        "OPENAI_API_BASE": f"{server.url}/v1",
        "ANTHROPIC_API_URL": server.url,
        "ANTHROPIC_API_BASE": server.url,
        "SHANNON_MOCK_URL": server.url,
        **build_proxy_variables(server, environ),
        **build_trust_variables(server, environ),
        **_build_preload_variables(server, environ),
    }
    # Clients warn when both this and ANTHROPIC_API_KEY are set, so it is only ever overridden.
    if "ANTHROPIC_AUTH_TOKEN" in environ:
        variables["ANTHROPIC_AUTH_TOKEN"] = api_key
    if server.control_token:
        variables["SHANNON_MOCK_CONTROL_TOKEN"] = server.control_token
    return variables


def build_proxy_variables(server: ApiServer, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return variables that exempt `server` from every proxy, and send its intercepted hosts to its own."""
    entries = [*parse_no_proxy(environ), server.listener.host]
    variables = {}
    if server.proxy:
        names = [*_PROXY_VARIABLES, *(name for name in _FRAMEWORK_PROXY_VARIABLES if environ.get(name))]
        variables = dict.fromkeys(names, server.proxy.url) | {"NODE_USE_ENV_PROXY": "1"}
        # The proxy applies the removed entries itself, so the other hosts that they cover are reached as before.
        entries += ["localhost", "127.0.0.1"]
        entries = [entry for entry in entries if not _matches_any_host(entry, server.intercepted_hosts)]
    no_proxy = "*" if "*" in entries else ",".join(dict.fromkeys(entries))
    return variables | {"NO_PROXY": no_proxy, "no_proxy": no_proxy}


def build_trust_variables(server: ApiServer, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return variables that add the CA of `server`, if it needs one, to what clients trust under `environ`."""
    if not (server.is_tls or server.proxy):
        return {}
    authority = server.certificate_authority
    variables = {name: _get_bundle_path(authority, name, environ) for name in CA_BUNDLE_SOURCES}
    node_paths = [path] if (path := environ.get("NODE_EXTRA_CA_CERTS")) else []
    variables["NODE_EXTRA_CA_CERTS"] = str(authority.get_bundle_path(node_paths, include_defaults=False))
    return variables


def _build_preload_variables(server: ApiServer, environ: Mapping[str, str]) -> dict[str, str]:
    """Return variables that make new Python and Node processes redirect clients that ignore the proxy."""
    if server.proxy is None:
        return {}
    python_paths = [str(_PRELOAD_DIRECTORY), *filter(None, [environ.get("PYTHONPATH")])]
    node_option = f"--require {json.dumps(str(_PRELOAD_DIRECTORY / 'redirect.cjs'), ensure_ascii=False)}"
    return {
        "SHANNON_MOCK_REDIRECT": " ".join(
            [str(server.proxy.redirect_port), *sorted(server.intercepted_hosts)]
        ),
        "PYTHONPATH": os.pathsep.join(python_paths),
        "NODE_OPTIONS": f"{node_option} {environ.get('NODE_OPTIONS', '')}".strip(),
    }


def _get_bundle_path(authority: CertificateAuthority, name: str, environ: Mapping[str, str]) -> str:
    source_name = next((source for source in CA_BUNDLE_SOURCES[name] if environ.get(source)), None)
    if source_name is None:
        bundle_path = authority.get_bundle_path([], include_defaults=True)
    elif source_name == "SSL_CERT_DIR":
        bundle_path = authority.get_bundle_path(environ[source_name].split(os.pathsep), include_defaults=True)
    else:
        bundle_path = authority.get_bundle_path([environ[source_name]], include_defaults=False)
    return str(bundle_path)


def _matches_any_host(entry: str, hosts: Collection[str]) -> bool:
    """Return whether any client could read the `NO_PROXY` `entry` as covering one of `hosts`.

    Clients differ: some accept a scheme, a port or a wildcard, and some match a suffix in mid-label.
    """
    pattern = entry.lower().rpartition("://")[2].partition("/")[0]
    if pattern.count(":") == 1:
        pattern = pattern.partition(":")[0]
    pattern = pattern.lstrip("*").strip(".")
    return any(fnmatchcase(host, f"*{pattern}") for host in hosts)

"""Removes passwords and signatures from URLs before they are stored or printed."""

import re

from xxhash import xxh3_64_hexdigest

# A secret key for S3 may contain slashes, so `name:...@` is matched across them unless it is a port.
# `abfss://container@account` has no password, so a bare user name is removed only from HTTP URLs.
_USER_INFO = re.compile(
    r"(?:(?<=http://)|(?<=https://))[^\s/?#'\"]*@|(?<=://)[^\s/:@'\"\[]*:(?!\d*[/\s'\"])[^\s'\"]*@",
    re.IGNORECASE,
)
# urllib3's messages have a URL's path and query without its host. A question mark in a glob is not a query.
_QUERY = re.compile(
    r"(?P<path>https?://[^\s?'\"]*|/[^\s/?'\"]*(?=\?[^\s'\"]*=))\?(?P<query>[^\s'\"]*[^\s'\".,:;)\\])"
)
# Parameters of signed URLs from S3, Google Cloud Storage and CloudFront, and common names for tokens.
_SECRET_PARAMETER = re.compile(
    r"x-(amz|goog)-.*|awsaccesskeyid|googleaccessid|key-pair-id|signature|sig|expires"
    r"|(access_?|auth_?)?token|api_?key|secret|pass(word|wd)?|pwd",
    re.IGNORECASE,
)
# The other parameters of an Azure or CloudFront signature, which change each time a URL is signed.
_SIGNING_PARAMETER = re.compile(r"s([eprstv]|pr|rt|ip|k[a-z]+)|policy", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"\d{0,6}|true|false|raw|[\w.-]+\.(w?arc|wacz|gz)|redacted-[0-9a-f]{8}")


def _get_parameter_name(parameter: str) -> str:
    return parameter.partition("=")[0]


def _drop_secret_parameters(query: str) -> list[str]:
    parameters = query.split("&")
    public_parameters = _drop_matching_parameters(parameters, _SECRET_PARAMETER)
    if len(public_parameters) == len(parameters):
        return parameters
    return _drop_matching_parameters(public_parameters, _SIGNING_PARAMETER)


def _drop_matching_parameters(parameters: list[str], name_pattern: re.Pattern[str]) -> list[str]:
    return [
        parameter for parameter in parameters if not name_pattern.fullmatch(_get_parameter_name(parameter))
    ]


def _redact_parameter(parameter: str) -> str:
    name, separator, value = parameter.rpartition("=")
    if _PLAIN_VALUE.fullmatch(value) and "=" not in name:
        return parameter
    prefix = f"{_get_parameter_name(parameter)}=" if separator else ""
    return f"{prefix}redacted-{xxh3_64_hexdigest(parameter.encode(errors='replace'))[:8]}"


def _redact_query(match: re.Match[str]) -> str:
    query = "&".join(map(_redact_parameter, _drop_secret_parameters(match["query"])))
    return f"{match['path']}?{query}" if query else match["path"]


def redact_text(text: str) -> str:
    """Return `text` without the credentials of any URL in it.

    A query value that could be a secret is replaced by a short hash, so that two files that differ only in
    their query keep distinct names.
    """
    return _QUERY.sub(_redact_query, _USER_INFO.sub("", text))


def redact_location(location: str) -> str:
    """Return the name under which the input `location` is stored. A local path is unchanged."""
    return redact_text(location) if "://" in location else location


def strip_user_info(url: str) -> str:
    """Return a normalized `url` without its user name and password."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url) if "@" in url else url


def strip_page_credentials(url: str) -> str:
    """Return a normalized page `url` without user information and signature. Other parameters are kept."""
    url = strip_user_info(url)
    path, _, query = url.partition("?")
    if not query:
        return url
    public_query = "&".join(_drop_secret_parameters(query))
    return f"{path}?{public_query}" if public_query else path

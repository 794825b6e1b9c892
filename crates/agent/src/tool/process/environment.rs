//! The environment variables that a child process inherits.

use std::ffi::OsString;

/// What programs need in order to run at all, besides `LC_*`.
const SYSTEM_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "TEMP",
    "TMP",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
];
const NETWORK_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "PIP_CERT",
    "NO_PROXY",
    "NODE_USE_ENV_PROXY",
];
/// Passed on only if the address has no user information, which would be a credential.
const PROXY_VARIABLES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// This process's variables that are harmless, or are among `requested_names`.
pub(super) fn select_variables(requested_names: &[String]) -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, value)| {
        let Some(name) = name.to_str() else { return false };
        let is_among = |names: &[&str]| names.iter().any(|candidate| candidate.eq_ignore_ascii_case(name));
        name.starts_with("LC_")
            || is_among(SYSTEM_VARIABLES)
            || is_among(NETWORK_VARIABLES)
            || (is_among(PROXY_VARIABLES) && !value.as_encoded_bytes().contains(&b'@'))
            || requested_names.iter().any(|requested| requested == name)
    })
}

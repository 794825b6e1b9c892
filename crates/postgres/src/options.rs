//! Reads a connection URL and libpq's environment variables.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// By libpq's keyword.
pub(crate) type Options = BTreeMap<String, String>;

/// The variable that gives each keyword its default.
const VARIABLES: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("service", "PGSERVICE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
];

/// `None` if `url` is malformed. No cause is given, because it could quote the password.
pub(crate) fn parse_options(url: &str, get_variable: impl Fn(&str) -> Option<String>) -> Option<Options> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (credentials, hosts) = authority.split_once('@').unwrap_or(("", authority));
    // With an `@`, a `/` or a `?` of the password's left bare, a part of it would be shown as the host.
    if [hosts, database, query].iter().any(|part| part.contains('@')) {
        return None;
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let split_port = |host: &'_ str| match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
        Some((name, port)) => (name.trim_matches(['[', ']']).to_owned(), port.to_owned()),
        None => (host.trim_matches(['[', ']']).to_owned(), String::new()),
    };
    let (names, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();
    let (names, ports) = (names.join(","), ports.join(","));

    let mut options: Options = VARIABLES
        .iter()
        .filter_map(|(keyword, name)| Some((keyword.to_string(), get_variable(name)?)))
        .collect();
    let parameters = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let parts =
        [("user", user), ("password", password), ("host", &names), ("port", &ports), ("dbname", database)];
    for pair in
        parts.into_iter().filter(|(_, value)| !value.trim_matches(',').is_empty()).map(Some).chain(parameters)
    {
        let (keyword, value) = pair?;
        options.insert(keyword.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into_owned());
    }
    options.retain(|_, value| !value.is_empty());
    Some(options)
}

#[cfg(test)]
mod tests {
    use super::parse_options;

    #[test]
    fn the_url_takes_precedence_over_variables() {
        let get_variable =
            |name: &str| ["PGHOST", "PGPORT", "PGDATABASE"].contains(&name).then(|| name.to_lowercase());
        for (url, expected) in [
            ("postgres://", "dbname=pgdatabase host=pghost port=pgport"),
            (
                "postgres://u:p%40w@a/db?sslmode=require",
                "dbname=db host=a password=p@w port=pgport sslmode=require user=u",
            ),
            ("postgresql://a:1,[::1],b:3", "dbname=pgdatabase host=a,::1,b port=1,,3"),
        ] {
            let options = parse_options(url, get_variable).unwrap();
            assert_eq!(
                options
                    .iter()
                    .map(|(keyword, value)| format!("{keyword}={value}"))
                    .collect::<Vec<_>>()
                    .join(" "),
                expected
            );
        }
    }
}

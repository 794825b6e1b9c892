//! Where the server is, and whether it must be reached over TLS.

use std::error::Error;
use std::net::IpAddr;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use consort_core::store::StoreError;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::failure::Failure;
use crate::options::{Options, parse_options};
use crate::tls::{TLS_KEYWORDS, create_connector};

const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
/// Each is a list with an item for each host.
const HOST_KEYWORDS: [&str; 3] = ["host", "hostaddr", "port"];

pub(crate) struct Address {
    /// One for each host.
    pub(crate) configs: Vec<Config>,
    /// The host that last accepted a connection, which is tried first.
    pub(crate) preferred_index: AtomicUsize,
    pub(crate) tls: Option<MakeRustlsConnect>,
    /// With no user and no password.
    pub(crate) label: String,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, StoreError> {
        let malformed = "it cannot be read; expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any special character percent-encoded";
        let options = parse_options(url, |name| std::env::var(name).ok()).ok_or(malformed.into());
        options
            .and_then(Self::from_options)
            .map_err(|error| StoreError::Backend(format!("the store's address: {error}")))
    }

    fn from_options(mut options: Options) -> Result<Self, Box<dyn Error>> {
        if options
            .remove("target_session_attrs")
            .is_some_and(|value| !["any", "read-write", "primary"].contains(&&*value))
        {
            return Err(
                "`target_session_attrs` must be any, read-write or primary, because a store is written to"
                    .into(),
            );
        }
        let [hosts, addresses, ports] = HOST_KEYWORDS.map(|keyword| {
            options.remove(keyword).map_or(Vec::new(), |list| list.split(',').map(String::from).collect())
        });
        let host_count = hosts.len().max(addresses.len());
        if host_count == 0 {
            return Err("it has no host, and PGHOST is not set".into());
        }
        if [hosts.len(), addresses.len()].iter().any(|count| ![0, host_count].contains(count))
            || ![0, 1, host_count].contains(&ports.len())
        {
            return Err("`host`, `hostaddr` and `port` must list the same number of servers".into());
        }
        let get_port = |index: usize| {
            ports.get(index).or(ports.first()).filter(|port| !port.is_empty()).map_or("5432", String::as_str)
        };
        // A `hostaddr` is what is connected to, and its `host` is then only the name in the certificate.
        let targets = if addresses.is_empty() { &hosts } else { &addresses };
        let is_local = |target: &String| {
            target.starts_with('/')
                || target == "localhost"
                || target.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        let is_socket = targets.iter().all(|target| target.starts_with('/'));
        let tls = if is_socket { None } else { create_connector(&options, targets.iter().all(is_local))? };
        options.retain(|keyword, _| !TLS_KEYWORDS.contains(&&**keyword));

        let mut configs = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let mut options = options.clone();
            options.extend(
                [("host", hosts.get(index).unwrap_or(target).as_str()), ("port", get_port(index))]
                    .map(|(keyword, value)| (keyword.into(), value.into())),
            );
            options.extend(addresses.get(index).map(|address| ("hostaddr".into(), address.clone())));
            let mut config = create_config(&options)?;
            config.ssl_mode(if tls.is_some() { SslMode::Require } else { SslMode::Disable });
            configs.push(config);
        }
        let servers: Vec<_> = targets
            .iter()
            .enumerate()
            .map(|(index, target)| format!("{target}:{}", get_port(index)))
            .collect();
        let label = format!("{}/{}", servers.join(","), options.get("dbname").map_or("", String::as_str));
        Ok(Self { configs, preferred_index: 0.into(), tls, label })
    }

    pub(crate) fn convert_failure(&self, failure: impl Into<Failure>) -> StoreError {
        let problem = match failure.into() {
            Failure::Timeout(timeout) => format!("no response within {} seconds", timeout.as_secs()),
            Failure::Database(error) => {
                let cause = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
                    .last()
                    .unwrap_or(&error);
                let is_tls = format!("{error} {cause}").contains("TLS");
                format!(
                    "{cause}{}",
                    if is_tls {
                        "; `sslrootcert=FILE` names the server's authority, and `sslmode` sets what is verified"
                    } else {
                        ""
                    }
                )
            }
        };
        StoreError::Backend(format!("PostgreSQL at {}: {problem}", self.label))
    }
}

fn create_config(options: &Options) -> Result<Config, Box<dyn Error>> {
    let mut settings = String::new();
    for (keyword, value) in options {
        let setting = format!("{keyword}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        // The parser's own message could quote the value.
        setting
            .parse::<Config>()
            .map_err(|_| format!("the option `{keyword}` is not supported, or its value is not valid"))?;
        settings += &setting;
    }
    let mut config: Config = settings.parse()?;
    if config.get_application_name().is_none() {
        config.application_name("consort");
    }
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    config
        .keepalives_idle(KEEPALIVE_TIMEOUT / 2)
        .keepalives_interval(KEEPALIVE_TIMEOUT / 10)
        .tcp_user_timeout(KEEPALIVE_TIMEOUT);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_address(url: &str) -> Result<Address, String> {
        Address::from_options(parse_options(url, |_| None).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn tls_is_left_out_only_if_every_server_is_local() {
        for (url, has_tls) in [
            ("postgres://localhost,127.0.0.1/db", false),
            ("postgres://localhost,db.example/db", true),
            ("postgres://localhost/db?hostaddr=192.0.2.1", true),
            ("postgres://db.example/db?sslmode=disable", false),
        ] {
            assert_eq!(parse_address(url).unwrap().tls.is_some(), has_tls, "{url}");
        }
    }

    #[test]
    fn an_error_names_the_option() {
        for option in [
            "sslmode=on",
            "target_session_attrs=standby",
            "service=db",
            "connect_timeout=soon",
            "sslcert=client.pem",
        ] {
            let error = parse_address(&format!("postgres://db.example/db?{option}")).err().unwrap();
            assert!(error.contains(option.split('=').next().unwrap()), "{error}");
        }
    }
}

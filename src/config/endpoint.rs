//! How to reach the broker, with secrets read from their files.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use toml::Spanned;

use super::{
    faults::Faults,
    schema::{Mqtt, Version},
};
use crate::time::SECOND;

#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub version: Version,
    pub keep_alive: Duration,
    /// User name and password.
    pub login: Option<(String, String)>,
    pub tls: Option<Arc<ClientConfig>>,
}

/// Its address, and no secret.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        let scheme = if self.tls.is_some() { "mqtts" } else { "mqtt" };
        match host.contains(':') {
            true => write!(f, "{scheme}://[{host}]:{port}"),
            false => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}

/// Host, port, and whether it is TLS.
fn parse_url(url: &str) -> Result<(String, u16, bool), String> {
    const FORM: &str = "a broker's URL is mqtt://HOST[:PORT] or mqtts://HOST[:PORT]";
    let (secure, rest) = match url.split_once("://") {
        Some(("mqtt" | "tcp", rest)) => (false, rest.trim_end_matches('/')),
        Some(("mqtts" | "ssl" | "tls", rest)) => (true, rest.trim_end_matches('/')),
        _ => return Err(FORM.into()),
    };
    if rest.contains('@') {
        return Err(
            "a password does not belong in the URL; use `username` and `password_file`".into()
        );
    }
    let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0).ok_or(FORM)?),
        None => (rest, if secure { 8883 } else { 1883 }),
    };
    if host.is_empty() || host.contains(['/', ' ', '?']) {
        Err(FORM.into())
    } else {
        Ok((host.trim_matches(['[', ']']).into(), port, secure))
    }
}

/// The path may be the secret itself, put in the wrong place, so it is never shown.
pub(super) fn secret(folder: &Path, file: &Path, key: &str, what: &str) -> Result<String, String> {
    let text = std::fs::read_to_string(folder.join(file)).map_err(|error| {
        format!("`{key}` is the path of a file with the {what}, from {}: {error}", folder.display())
    })?;
    Ok(text.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']).into())
}

pub(super) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match found {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(format!("{} holds no PEM certificate", path.display())),
        Err(error) => Err(format!("{}: {}", path.display(), pem_fault(&error))),
    }
}

/// The library's own words may quote the file.
fn pem_fault(error: &rustls::pki_types::pem::Error) -> String {
    match error {
        rustls::pki_types::pem::Error::Io(error) => error.to_string(),
        _ => "it is not an unencrypted PEM file of the right kind".into(),
    }
}

/// How to sign a certificate for this host again, with the files of Mosquitto's own recipe.
pub fn certificate_advice(file: &str, host: &str) -> String {
    let kind = if host.parse::<std::net::IpAddr>().is_ok() { "IP" } else { "DNS" };
    format!(
        "Make a good one with: openssl req -x509 -new -key {file}.key -CA ca.crt -CAkey ca.key -days 825 \
         -subj /CN={host} -addext basicConstraints=CA:FALSE -addext subjectAltName={kind}:{host} -out {file}.crt"
    )
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but cross-compiles without CMake"
)]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// Trusts only `authorities` if they are given, else what the system trusts.
fn tls(
    authorities: Option<Vec<CertificateDer<'static>>>,
    identity: Option<Identity>,
) -> Result<Arc<ClientConfig>, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        authorities.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
    );
    if roots.is_empty() {
        return Err("there is no certificate authority to trust; set `ca_file`".into());
    }
    let builder = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots);
    Ok(Arc::new(match identity {
        Some((chain, key)) => {
            builder.with_client_auth_cert(chain, key).map_err(|error| match error.to_string() {
                why if why.contains("UnsupportedCertVersion") => format!(
                    "`cert_file` is a certificate of X.509 version 1, and version 3 is needed. {}",
                    certificate_advice("client", "offkilter")
                ),
                why => format!("`cert_file` and `key_file` do not fit: {why}"),
            })?
        }
        None => builder.with_no_client_auth(),
    }))
}

impl Endpoint {
    /// A broker that asks for no password and no certificate.
    pub fn open(url: &str) -> Result<Self, String> {
        let (host, port, secure) = parse_url(url)?;
        let tls = secure.then(|| tls(None, None)).transpose()?;
        Ok(Self {
            host,
            port,
            version: Version::Auto,
            keep_alive: Duration::from_secs(30),
            login: None,
            tls,
        })
    }

    pub(super) fn load(
        section: &Spanned<Mqtt>,
        folder: &Path,
        faults: &mut Faults,
    ) -> Option<Self> {
        let mqtt = section.get_ref();
        let address = faults.ok(mqtt.url.span(), parse_url(mqtt.url.get_ref()));
        let keep_alive = mqtt.keep_alive.as_ref().map_or(Some(30), |length| {
            let seconds =
                Some(length.get_ref().0 / SECOND).filter(|seconds| (5..=3600).contains(seconds));
            faults.ok(length.span(), seconds.ok_or("`keep_alive` is from 5s to 1h"))
        });
        let path = |file: &Spanned<PathBuf>| folder.join(file.get_ref());
        let password = mqtt.password_file.as_ref().and_then(|file| {
            let text = secret(folder, file.get_ref(), "password_file", "password");
            let text = text.and_then(|text| {
                mqtt.username
                    .as_ref()
                    .map(|_| text)
                    .ok_or("`password_file` needs `username`".into())
            });
            faults.ok(file.span(), text)
        });
        let authorities =
            mqtt.ca_file.as_ref().map(|file| faults.ok(file.span(), certificates(&path(file))));
        let chain = mqtt
            .cert_file
            .as_ref()
            .and_then(|file| faults.ok(file.span(), certificates(&path(file))));
        let key = mqtt.key_file.as_ref().and_then(|file| {
            let key = PrivateKeyDer::from_pem_file(path(file))
                .map_err(|error| format!("{}: {}", path(file).display(), pem_fault(&error)));
            faults.ok(file.span(), key)
        });
        if let (Some(file), None) | (None, Some(file)) = (&mqtt.cert_file, &mqtt.key_file) {
            faults.add(file.span(), "`cert_file` and `key_file` go together");
        }
        let (host, port, secure) = address?;
        if let Some(file) = mqtt.ca_file.as_ref().or(mqtt.cert_file.as_ref()).filter(|_| !secure) {
            faults.add(file.span(), "certificates are only used with an mqtts:// URL");
        }
        let authorities = authorities.map_or(Some(None), |loaded| loaded.map(Some))?;
        let tls = faults
            .ok(mqtt.url.span(), secure.then(|| tls(authorities, chain.zip(key))).transpose())?;
        let login = mqtt.username.clone().map(|name| (name, password.unwrap_or_default()));
        Some(Self {
            host,
            port,
            version: mqtt.version,
            keep_alive: Duration::from_secs(keep_alive? as u64),
            login,
            tls,
        })
    }
}

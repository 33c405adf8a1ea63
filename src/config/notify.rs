//! Checks a `[[notify]]` section, and reads its secrets. No message quotes one.

use std::path::Path;

use toml::Spanned;
use ureq::http::Uri;

use super::{
    endpoint::{certificates, secret},
    faults::Faults,
    schema,
};
use crate::{
    detect::Severity,
    notify::{Receiver, Template},
};

pub fn load(
    sections: &[Spanned<schema::Notify>],
    folder: &Path,
    faults: &mut Faults,
) -> Vec<Receiver> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for (number, section) in (1..).zip(sections) {
        let Some(receiver) = faults.ok(section.span(), receiver(section.get_ref(), number, folder))
        else {
            continue;
        };
        if receivers.iter().any(|other| other.name == receiver.name) {
            faults.add(section.span(), format!("the name `{}` is taken", receiver.name));
        }
        receivers.push(receiver);
    }
    receivers
}

fn receiver(written: &schema::Notify, number: usize, folder: &Path) -> Result<Receiver, String> {
    let url = match (&written.url, &written.url_file) {
        (Some(url), None) => url.clone(),
        (None, Some(file)) => secret(folder, file, "url_file", "URL")?,
        _ => return Err("a webhook needs either `url` or `url_file`".into()),
    };
    let is_web =
        |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
    let url =
        url.trim().parse().ok().filter(is_web).ok_or("a webhook's URL is http://… or https://…")?;
    let authorities = match (url.scheme_str(), &written.ca_file) {
        (Some("https"), Some(file)) => certificates(&folder.join(file))?,
        (Some("https"), None) => rustls_native_certs::load_native_certs().certs,
        (_, Some(_)) => return Err("`ca_file` is only used with an https:// URL".into()),
        (_, None) => Vec::new(),
    };
    let token = written.token_file.as_ref().map(|file| secret(folder, file, "token_file", "token"));
    let template = match written.template.clone() {
        None => Template::default(),
        Some(toml::Value::String(name)) => Template::named(&name)?,
        Some(table) => table
            .try_into()
            .map_err(|error: toml::de::Error| format!("`template`: {}", error.message()))?,
    };
    Ok(Receiver {
        name: written.name.clone().unwrap_or(format!("notify-{number}")),
        url,
        token: token.transpose()?,
        authorities,
        template,
        severity: written.severity.unwrap_or(Severity::Warning),
        devices: written.devices.clone(),
    })
}

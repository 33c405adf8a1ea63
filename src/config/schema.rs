//! The configuration file as it is written. `docs/configuration.md` describes each key.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::{
    decode::{
        Format, Sampling, Source,
        binary::Binary,
        mapping::{OneOrMore, Rule},
        scalar::Decimal,
        topic::Pattern,
    },
    detect::{PressRule, Severity},
    rows::{error_code::ErrorCode, operation::RunCondition},
    time::{Length, spelling::DateOrder},
    train::TrainOptions,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub state_dir: Option<PathBuf>,
    pub instance: Option<Spanned<String>>,
    pub save_every: Option<Length>,
    pub mqtt: Spanned<Mqtt>,
    pub http: Option<Http>,
    pub sparkplug: Option<Spanned<Sparkplug>>,
    #[serde(default)]
    pub monitor: Vec<Spanned<Monitor>>,
    #[serde(default)]
    pub archive: Archive,
    #[serde(default)]
    pub notify: Vec<Spanned<Notify>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Archive {
    pub disk_mb: u32,
    pub writes_mb_per_day: u32,
}

impl Default for Archive {
    fn default() -> Self {
        Self { disk_mb: 1000, writes_mb_per_day: 500 }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub name: Option<String>,
    pub url: Option<String>,
    pub url_file: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub template: Option<toml::Value>,
    pub severity: Option<Severity>,
    #[serde(default)]
    pub devices: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Version {
    /// 5, or 3.1.1 if the broker refuses that.
    #[default]
    #[serde(rename = "auto")]
    Auto,
    #[serde(rename = "5")]
    Five,
    #[serde(rename = "3.1.1")]
    Three,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub url: Spanned<String>,
    #[serde(default)]
    pub version: Version,
    pub prefix: Option<Spanned<String>>,
    pub keep_alive: Option<Spanned<Length>>,
    #[serde(default)]
    pub allow_commands: bool,
    pub username: Option<String>,
    pub password_file: Option<Spanned<PathBuf>>,
    pub ca_file: Option<Spanned<PathBuf>>,
    pub cert_file: Option<Spanned<PathBuf>>,
    pub key_file: Option<Spanned<PathBuf>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub listen: SocketAddr,
    /// Host names, other than localhost, by which the page may be asked for.
    #[serde(default)]
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sparkplug {
    #[serde(default)]
    pub request_rebirth: bool,
    /// With this, the daemon is an edge node.
    pub group: Option<String>,
    pub node: Option<String>,
    pub primary_host: Option<String>,
}

impl Sparkplug {
    pub fn node(&self) -> [&Option<String>; 3] {
        [&self.group, &self.node, &self.primary_host]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TrendName {
    #[default]
    Default,
    Press,
    Off,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Monitor {
    pub name: Option<Spanned<String>>,
    pub model: Option<Spanned<String>>,
    pub learn: Option<Spanned<Length>>,
    pub train: Option<Spanned<TrainOptions>>,

    // One source, or several alike, can be written right here.
    #[serde(default)]
    pub topic: OneOrMore<Pattern>,
    #[serde(default)]
    pub format: Format,
    #[serde(default)]
    pub mapping: OneOrMore<Rule>,
    pub binary: Option<Binary>,
    pub waveform: Option<Sampling>,
    pub device: Option<String>,
    pub split: Option<String>,
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    pub timezone: Option<String>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<Decimal>,
    #[serde(default)]
    pub source: Vec<Source>,

    #[serde(default)]
    pub devices: Vec<String>,
    pub stale_after: Option<Spanned<Length>>,
    pub forget_after: Option<Spanned<Length>>,
    pub scores_every: Option<Length>,
    pub wait: Option<Length>,
    pub by_exception: Option<bool>,
    pub run_when: Option<RunCondition>,
    pub settle: Option<Length>,
    #[serde(default)]
    pub error_codes: Vec<ErrorCode>,

    #[serde(default)]
    pub high: BTreeMap<String, Spanned<f64>>,
    #[serde(default)]
    pub low: BTreeMap<String, Spanned<f64>>,
    pub false_alarms_per_month: Option<f64>,
    #[serde(default)]
    pub trend: TrendName,
    pub press: Option<Spanned<PressRule>>,
    pub on_delay: Option<u32>,
    pub off_delay: Option<u32>,
    #[serde(default)]
    pub components: BTreeMap<String, Spanned<String>>,
}

impl Monitor {
    pub fn sources(&self) -> Vec<Source> {
        let inline = self.topic.0.iter().map(|topic| Source {
            topic: topic.clone(),
            format: self.format,
            mapping: self.mapping.clone(),
            binary: self.binary.clone(),
            waveform: self.waveform.clone(),
            device: self.device.clone(),
            split: self.split.clone(),
            rename: self.rename.clone(),
            timezone: self.timezone.clone(),
            date_order: self.date_order,
            decimal: self.decimal,
        });
        inline.chain(self.source.iter().cloned()).collect()
    }
}

//! A model as an engineer wants it described. The terminal, JSON and the page all show this.

use std::fmt::Write;

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{local, percent};
use crate::{
    detect::Sensitivity,
    engine::{Mode, Profile},
    model::{ChannelNote, Model},
    names::{count, figure, list},
    rows::features::Waveform,
    time::{Length, Time},
    trained::Variant,
};

/// A longer list of channels is cut short on the terminal.
const CHANNELS_PRINTED: usize = 12;

#[derive(Serialize)]
pub struct Overview {
    pub verdict: String,
    pub cautions: Vec<String>,
    pub notes: Vec<String>,
    pub period: Length,
    pub false_alarms_per_month: f64,
    /// What messages must carry.
    pub inputs: Vec<String>,
    pub models: Vec<ModelOverview>,
}

#[derive(Serialize)]
pub struct ModelOverview {
    pub mode: Option<String>,
    pub textbook: bool,
    pub rows: usize,
    pub from: Time,
    pub to: Time,
    pub lags: usize,
    pub t2_limit: f64,
    pub spe_limit: f64,
    pub notes: Vec<String>,
    pub set_aside: Vec<ChannelNote>,
    pub treated: Vec<ChannelNote>,
    pub components: Vec<Component>,
    pub channels: Vec<ChannelOverview>,
    /// The worst ones, longest first.
    pub outlying: Vec<[Time; 2]>,
    /// Whether any were looked for.
    #[serde(skip)]
    pub sought_outlying: bool,
    pub duplicates: Vec<(String, String, f64)>,
}

#[derive(Serialize)]
pub struct Component {
    pub number: usize,
    pub share: f64,
    /// The leading channels, with their loadings.
    pub rising: Vec<(String, f64)>,
    pub falling: Vec<(String, f64)>,
    /// Whether it follows their levels, and not only their changes.
    pub lasting: bool,
}

#[derive(Serialize)]
pub struct ChannelOverview {
    pub name: String,
    pub mean: f64,
    pub deviation: f64,
    /// The smallest steps noticed, in the channel's units.
    pub sudden: Option<f64>,
    pub sustained: Option<f64>,
    pub blind: bool,
}

impl Component {
    fn all(model: &Model) -> Vec<Self> {
        let diagnostics = model.diagnostics();
        let component = |(index, variance): (usize, &f64)| {
            let leading = model
                .leading_channels(index)
                .into_iter()
                .map(|(channel, loading)| (model.channels()[channel].name.clone(), loading));
            let (rising, falling) = leading.partition(|(_, loading)| *loading > 0.0);
            Self {
                number: index + 1,
                share: variance / diagnostics.total_variance,
                rising,
                falling,
                lasting: model.effects(index).1,
            }
        };
        diagnostics.eigenvalues.iter().take(model.components()).enumerate().map(component).collect()
    }

    pub fn percent(&self) -> String {
        percent(self.share)
    }

    /// "a, b up; c down".
    pub fn meaning(&self) -> String {
        let group = |(channels, way): (&Vec<(String, f64)>, &str)| {
            (!channels.is_empty()).then(|| {
                format!(
                    "{} {way}",
                    list(&channels.iter().map(|(name, _)| name).collect::<Vec<_>>())
                )
            })
        };
        [(&self.rising, "up"), (&self.falling, "down")]
            .into_iter()
            .filter_map(group)
            .collect::<Vec<_>>()
            .join("; ")
            + if self.lasting { "" } else { " (just now)" }
    }
}

impl ChannelOverview {
    /// Usual level, usual spread, and the two steps.
    pub fn figures(&self) -> [String; 4] {
        let step = |step: Option<f64>| step.map_or("-".into(), |step| figure(step, 2));
        [figure(self.mean, 4), figure(self.deviation, 2), step(self.sudden), step(self.sustained)]
    }
}

impl ModelOverview {
    fn new(variant: &Variant, mode: &Mode, sensitivity: &[Sensitivity]) -> Self {
        let (model, diagnostics) = (&variant.model, variant.model.diagnostics());
        let channels =
            model.channels().iter().zip(sensitivity).map(|(channel, found)| ChannelOverview {
                name: channel.name.clone(),
                mean: found.mean,
                deviation: found.deviation,
                sudden: found.sudden,
                sustained: found.sustained,
                blind: found.blind,
            });
        Self {
            mode: mode.name.clone(),
            textbook: model.is_textbook(),
            rows: diagnostics.rows,
            from: variant.from,
            to: variant.to,
            lags: model.lags(),
            t2_limit: mode.detector.t2_limit(),
            spe_limit: mode.detector.spe_limit(),
            notes: diagnostics.notes.clone(),
            set_aside: diagnostics.set_aside.clone(),
            treated: diagnostics.treated.clone(),
            components: Component::all(model),
            channels: channels.collect(),
            outlying: variant
                .outlying
                .iter()
                .copied()
                .sorted_by_key(|[from, to]| *from - *to)
                .collect(),
            sought_outlying: diagnostics.sought_outlying || !variant.outlying.is_empty(),
            duplicates: diagnostics.duplicates.clone(),
        }
    }

    pub fn used(&self, zone: &TimeZone) -> String {
        let (rows, channels) = (count(self.rows, "row"), count(self.channels.len(), "channel"));
        format!(
            "{rows} of {channels}, from {} to {}, with {}.",
            local(self.from, zone),
            local(self.to, zone),
            count(self.lags, "lag")
        )
    }

    /// The notes on channels, one sentence for all that share a reason.
    pub fn channel_notes(&self, in_full: bool) -> Vec<String> {
        let mut groups: Vec<(&str, &str, Vec<&str>)> = Vec::new();
        for (what, note) in self
            .set_aside
            .iter()
            .map(|note| ("Set aside", note))
            .chain(self.treated.iter().map(|note| ("Treated apart", note)))
        {
            match groups.iter_mut().find(|(other, why, _)| (*other, *why) == (what, &note.why)) {
                Some((_, _, names)) => names.push(&note.channel),
                None => groups.push((what, &note.why, vec![&note.channel])),
            }
        }
        groups
            .iter()
            .map(|(what, why, names)| {
                format!(
                    "{what}: {} ({}).",
                    if in_full { names.join(", ") } else { list(names) },
                    why.trim_end_matches('.')
                )
            })
            .collect()
    }
}

impl Overview {
    pub fn new(profile: &Profile) -> Self {
        let trained = &profile.trained;
        let mut cautions = trained.cautions.clone();
        let mut models = Vec::new();
        for (variant, mode) in trained.variants.iter().zip(&profile.modes) {
            let sensitivity = mode.detector.sensitivity();
            models.push(ModelOverview::new(variant, mode, &sensitivity));
            let of_mode =
                mode.name.as_ref().map(|name| format!("Mode {name}: ")).unwrap_or_default();
            cautions.extend(
                mode.detector
                    .cautions(&sensitivity)
                    .into_iter()
                    .map(|caution| format!("{of_mode}{caution}")),
            );
        }
        let mut notes = trained.notes.clone();
        notes.extend(profile.operation.run_when.iter().map(|when| {
            format!(
                "It watches only while {when}, from {} after a start.",
                profile.operation.settle
            )
        }));
        notes.extend(
            profile.operation.mode.iter().map(|mode| format!("{} picks the model.", mode.channel)),
        );
        let press = trained.variants.iter().filter_map(|it| it.model.press_rate()).reduce(f64::max);
        notes.extend(press.map(|rate| {
            format!("The press rule is off by default: {}.", super::press_words(rate))
        }));
        notes.extend(trained.waveforms.iter().map(Waveform::sentence));
        Self {
            verdict: match cautions.len() {
                0 => "This model is ready to be backtested.".into(),
                number => format!(
                    "This model can be used, with {} to weigh first.",
                    count(number, "thing")
                ),
            },
            cautions,
            notes,
            period: profile.timing.period,
            false_alarms_per_month: profile.tuning.detection.false_alarms_per_month,
            inputs: profile.inputs.sources(),
            models,
        }
    }

    /// The option that leaves out these rows, and its length.
    pub fn exclusion(&self, [first, last]: &[Time; 2]) -> (String, Length) {
        let end = *last + self.period.0;
        (format!("--exclude {first}..{end}"), Length(end - *first))
    }

    pub fn text(&self, zone: &TimeZone) -> String {
        let mut lines = vec![self.verdict.clone()];
        lines.extend(self.cautions.iter().map(|caution| format!("  ! {caution}")));
        lines.push(format!(
            "\nIt expects a sample every {} with {}.",
            self.period,
            list(&self.inputs)
        ));
        lines.extend(self.notes.iter().cloned());
        for model in &self.models {
            let of_mode =
                model.mode.as_ref().map_or("Used".into(), |name| format!("Mode {name} used"));
            lines.push(format!("\n{of_mode} {}", model.used(zone)));
            lines.extend(model.notes.iter().cloned().chain(model.channel_notes(false)));
            lines.extend(model.components.iter().take(5).map(|part| {
                format!("  PC{} {:>6}  {}", part.number, part.percent(), part.meaning())
            }));
            let mut channels: Vec<&ChannelOverview> = model.channels.iter().collect();
            channels.truncate(CHANNELS_PRINTED);
            let width = channels
                .iter()
                .map(|channel| channel.name.chars().count())
                .max()
                .unwrap_or(0)
                .max(7);
            let row = |name: &str, cells: [String; 4]| {
                cells.iter().fold(format!("  {name:width$}"), |mut row, cell| {
                    let _ = write!(row, " {cell:>10}");
                    row
                })
            };
            lines.push("\nThe smallest step that it notices, in each channel's units:".into());
            lines
                .push(row("channel", ["usual", "spread", "sudden", "sustained"].map(String::from)));
            lines.extend(channels.iter().map(|channel| {
                row(&channel.name, channel.figures()) + if channel.blind { "  blind" } else { "" }
            }));
            if model.channels.len() > channels.len() {
                lines.push(format!(
                    "  and {} more; `inspect --json` and --report show all",
                    model.channels.len() - channels.len()
                ));
            }
        }
        crate::names::text(&lines)
    }
}

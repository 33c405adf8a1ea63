//! Checks a `[[monitor]]` section and loads its models.

use std::{path::Path, sync::Arc};

use jiff::tz::TimeZone;
use toml::Spanned;

use super::{faults::Faults, schema, schema::TrendName};
use crate::{
    decode::{Decoder, Format, Source},
    detect::{PressRule, Settings, Trend},
    engine::{Models, Monitor, Profile, SYSTEM_MARK, Tuning},
    history::model_file,
    limits, names,
    time::{Length, SECOND},
};

const SCORES_EVERY: Length = Length(10 * SECOND);

/// A checked source's decoder. `zone` serves if the source names none.
pub fn decoder(source: Source, zone: &TimeZone) -> Result<Decoder, String> {
    source.validate()?;
    let zone = source.timezone.as_deref().map_or(Ok(zone.clone()), time_zone)?;
    Ok(Decoder::new(source, zone))
}

pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    parser
        .parse_time_zone(name)
        .map_err(|_| format!("`{name}` is not a time zone such as Europe/Berlin, UTC or +01:00"))
}

impl TrendName {
    pub fn rule(self, press: PressRule) -> Trend {
        match self {
            Self::Default => Trend::Default,
            Self::Press => Trend::Press(press),
            Self::Off => Trend::Off,
        }
    }
}

pub fn decoders(section: &Spanned<schema::Monitor>, faults: &mut Faults) -> Vec<Decoder> {
    let sources = section.get_ref().sources();
    if sources.is_empty() && faults.is_empty() {
        faults.add(section.span(), "a monitor needs a `topic`");
    }
    let zone = TimeZone::system();
    sources
        .into_iter()
        .filter_map(|source| faults.ok(section.span(), decoder(source, &zone)))
        .collect()
}

pub fn load(
    section: &Spanned<schema::Monitor>,
    number: usize,
    folder: &Path,
    faults: &mut Faults,
) -> Option<Monitor> {
    let written = section.get_ref();
    let decoders = decoders(section, faults);
    for length in [&written.stale_after, &written.forget_after]
        .into_iter()
        .flatten()
        .filter(|length| length.get_ref().0 == 0)
    {
        faults.add(length.span(), "this must be more than 0s");
    }
    let named = written
        .devices
        .iter()
        .chain(decoders.iter().filter_map(|decoder| decoder.source().device.as_ref()));
    for name in named.filter(|name| {
        name.is_empty() || name.starts_with(SYSTEM_MARK) || name.len() > limits::NAME_BYTES
    }) {
        faults.add(section.span(), format!("{} cannot be a device's name", names::excerpt(name)));
    }
    let tuning = tuning(written, &decoders, faults);
    let profile = |path: &Path| -> Result<Arc<Profile>, String> {
        let (trained, fingerprint) = model_file::read(path).map_err(|error| error.to_string())?;
        let profile = Profile::new(trained, fingerprint, tuning.clone())?;
        fits(&profile, &decoders)
            .map(|()| Arc::new(profile))
            .map_err(|why| format!("{}: {why}", path.display()))
    };
    let (model, span) = (folder.join(written.model.get_ref()), written.model.span());
    let models = match written.model.get_ref().contains("{device}") {
        true => {
            let files = faults.ok(span.clone(), model_file::by_device(&model))?;
            let missing: Vec<&String> =
                written.devices.iter().filter(|device| !files.contains_key(*device)).collect();
            if !missing.is_empty() {
                faults.add(
                    span.clone(),
                    format!("there is no model file for {}", names::list(&missing)),
                );
            }
            let wanted = files.into_iter().filter(|(device, _)| {
                written.devices.is_empty() || written.devices.contains(device)
            });
            Models::ByDevice(
                wanted
                    .filter_map(|(device, path)| {
                        Some((device, faults.ok(span.clone(), profile(&path))?))
                    })
                    .collect(),
            )
        }
        false => Models::Shared(faults.ok(span, profile(&model))?),
    };
    Some(Monitor {
        name: written
            .name
            .as_ref()
            .map_or(format!("monitor-{number}"), |name| name.get_ref().clone()),
        key: format!("{}\n{}", decoders.first()?.source().topic.as_str(), written.model.get_ref()),
        decoders,
        models,
        devices: written.devices.clone(),
        expects: true,
        stale_after: written.stale_after.as_ref().map(|length| length.get_ref().0),
        scores_every: written.scores_every.unwrap_or(SCORES_EVERY).0,
        forget_after: written.forget_after.as_ref().map(|length| length.get_ref().0),
    })
}

fn tuning(written: &schema::Monitor, decoders: &[Decoder], faults: &mut Faults) -> Tuning {
    if let Some(press) = written.press.as_ref().filter(|_| written.trend != TrendName::Press) {
        faults.add(press.span(), "`press` is only used with trend = \"press\"");
    }
    let detection = Settings {
        false_alarms_per_month: written
            .false_alarms_per_month
            .unwrap_or(Settings::default().false_alarms_per_month),
        trend: written
            .trend
            .rule(written.press.as_ref().map(|press| *press.get_ref()).unwrap_or_default()),
        on_delay: written.on_delay,
        off_delay: written.off_delay,
    };
    let component_names = written.components.iter().filter_map(|(key, name)| {
        let number = key
            .to_lowercase()
            .strip_prefix("pc")
            .and_then(|number| number.parse().ok())
            .filter(|number| *number > 0);
        Some((
            faults.ok(name.span(), number.ok_or("components are called pc1, pc2 and so on"))?,
            name.get_ref().clone(),
        ))
    });
    let is_sparkplug = decoders.iter().any(|decoder| decoder.source().format == Format::Sparkplug);
    Tuning {
        detection,
        run_when: written.run_when.clone(),
        settle: written.settle,
        wait: written.wait,
        by_exception: written.by_exception.or(is_sparkplug.then_some(true)),
        error_codes: written.error_codes.clone(),
        component_names: component_names.collect(),
    }
}

/// Whether the sources give waveforms as the model needs them, and the named components exist.
fn fits(profile: &Profile, decoders: &[Decoder]) -> Result<(), String> {
    let components =
        profile.modes.iter().map(|mode| mode.detector.model().components()).max().unwrap_or(0);
    if let Some((number, _)) =
        profile.tuning.component_names.iter().find(|(number, _)| *number > components)
    {
        return Err(format!(
            "pc{number} is named, but the model has {}",
            names::count(components, "component")
        ));
    }
    let waveforms = &profile.trained.waveforms;
    for sampling in decoders.iter().filter_map(|decoder| decoder.source().waveform.as_ref()) {
        let first = waveforms
            .first()
            .ok_or("`waveform` is set, but the model was not trained on waveforms")?;
        if let Some(rate) = sampling
            .sample_rate
            .filter(|rate| waveforms.iter().all(|waveform| waveform.check_rate(*rate).is_err()))
        {
            return first.check_rate(rate);
        }
        if waveforms.iter().all(|waveform| waveform.continuous != sampling.continuous) {
            return Err(format!("the model needs `continuous = {}`", first.continuous));
        }
    }
    Ok(())
}

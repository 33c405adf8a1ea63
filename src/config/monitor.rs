//! Checks a `[[monitor]]` section and loads its models.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::tz::TimeZone;
use toml::Spanned;

use super::{faults::Faults, schema, schema::TrendName};
use crate::{
    decode::{Decoder, Format},
    detect::{PressRule, Settings, Trend},
    engine::{Bound, Course, Models, Monitor, MonitorKey, Profile, SYSTEM_MARK, Tuning},
    history::model_file,
    limits, names,
    time::{Length, SECOND},
};

const SCORES_EVERY: Length = Length(10 * SECOND);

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
        .filter_map(|source| faults.ok(section.span(), Decoder::checked(source, &zone)))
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
    for length in [&written.stale_after, &written.forget_after, &written.learn]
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
    let course = course(written, faults);
    let models = match &written.model {
        Some(model) => {
            let files =
                faults.ok(model.span(), model_files(written, &folder.join(model.get_ref())))?;
            let loaded = |(device, path): (_, PathBuf)| {
                Some((device, faults.ok(model.span(), profile(&path))?))
            };
            let mut profiles: BTreeMap<_, _> = files.into_iter().filter_map(loaded).collect();
            profiles.remove("").map_or(Models::ByDevice(profiles), Models::Shared)
        }
        None if course.is_some() || !faults.is_empty() => Models::ByDevice(BTreeMap::new()),
        None => faults
            .ok(section.span(), Err("a monitor needs a `model`, or `learn` to make its own"))?,
    };
    Some(Monitor {
        name: written
            .name
            .as_ref()
            .map_or(format!("monitor-{number}"), |name| name.get_ref().clone()),
        key: MonitorKey {
            topic: decoders.first()?.source().topic.as_str().into(),
            model: written.model.as_ref().map_or("", |it| it.get_ref()).into(),
        },
        decoders,
        models,
        tuning,
        course,
        devices: written.devices.clone(),
        expects: true,
        stale_after: written.stale_after.as_ref().map(|length| length.get_ref().0),
        scores_every: written.scores_every.unwrap_or(SCORES_EVERY).0,
        forget_after: written.forget_after.as_ref().map(|length| length.get_ref().0),
    })
}

/// By device, or under the empty name if all share one. With `learn`, there need be none.
fn model_files(
    written: &schema::Monitor,
    model: &Path,
) -> Result<BTreeMap<String, PathBuf>, String> {
    let (learns, devices) = (written.learn.is_some(), &written.devices);
    if !written.model.iter().any(|it| it.get_ref().contains("{device}")) {
        let is_absent = learns && model.try_exists().is_ok_and(|exists| !exists);
        return Ok((!is_absent).then(|| (String::new(), model.into())).into_iter().collect());
    }
    let mut files = model_file::by_device(model, learns)?;
    files
        .retain(|device, _| !device.is_empty() && (devices.is_empty() || devices.contains(device)));
    let missing: Vec<&String> =
        devices.iter().filter(|it| !learns && !files.contains_key(*it)).collect();
    match missing.is_empty() {
        true => Ok(files),
        false => Err(format!("there is no model file for {}", names::list(&missing))),
    }
}

fn course(written: &schema::Monitor, faults: &mut Faults) -> Option<Course> {
    let mut options = written.train.clone().map(Spanned::into_inner).unwrap_or_default();
    if let Some(train) = &written.train {
        let unused = written.learn.as_ref().map(drop).ok_or("`train` is only used with `learn`");
        faults.ok(train.span(), unused.and(options.check()).map_err(|why| why.replace("--", "")));
    }
    // What it is to be watched by, it learns by.
    options.run_when = written.run_when.clone().or(options.run_when);
    options.settle = written.settle.or(options.settle);
    options.error_codes.extend_from_slice(&written.error_codes);
    Some(Course { length: written.learn.as_ref()?.get_ref().0, rows: options.rows(), options })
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
    let mut bounds = Vec::new();
    for (limits, is_high) in [(&written.high, true), (&written.low, false)] {
        for (channel, limit) in limits {
            let is_apart = |high: &Spanned<f64>| is_high || high.get_ref() > limit.get_ref();
            if !limit.get_ref().is_finite() || !written.high.get(channel).is_none_or(is_apart) {
                faults.add(
                    limit.span(),
                    "a limit is a number, and the low one is under the high one",
                );
            }
            bounds.push(Bound { channel: channel.clone(), limit: *limit.get_ref(), is_high });
        }
    }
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
        bounds,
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
        if waveforms.iter().all(|it| it.cycle.is_none() && it.continuous != sampling.continuous) {
            return Err(format!("the model needs `continuous = {}`", first.continuous));
        }
    }
    Ok(())
}

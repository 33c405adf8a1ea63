//! Finds the devices in a recording, their channels, and how often those report.

use std::{collections::BTreeMap, fs::File, path::Path, sync::Arc};

use super::{
    Options,
    recording::{self, Entry},
};
use crate::{
    decode::{Batch, Decoder},
    engine::Profile,
    limits,
    names::count,
    rows::{discovery::Discovery, frame::Timing},
    time::SECOND,
};

/// Of each channel's times.
const ENOUGH: usize = 10_000;

/// For each device, what makes rows of all its channels.
pub(super) fn profiles(
    path: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Arc<Profile>>, String> {
    let discoveries = devices(path, options, notes)?;
    let longest = discoveries.values().max_by_key(|discovery| discovery.readings());
    let own = longest.map_or(Timing::every(SECOND), |discovery| discovery.timing(&options.rows));
    let by_exception =
        discoveries.values().any(|discovery| discovery.timing(&options.rows).by_exception);
    let timing = options.rows.timing(Timing { by_exception, ..own }, true)?;
    let profile = |(name, discovery): (String, Discovery)| {
        let (channels, mode) = discovery.names(&options.rows);
        Ok((name, Arc::new(Profile::of_rows((channels, &discovery.waveforms), timing, mode)?)))
    };
    discoveries.into_iter().map(profile).collect()
}

fn devices(
    path: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Discovery>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let (mut decoders, mut batch): (Vec<Decoder>, _) = (Vec::new(), Batch::default());
    let mut devices: BTreeMap<String, Discovery> = BTreeMap::new();
    let (mut unreadable, mut first_fault) = (0, None);
    recording::read(file, options, &|_| {}, &mut Vec::new(), |entry| {
        let (message, arrival) = match entry {
            Entry::Sources(sources) => {
                decoders = sources;
                return Ok(());
            }
            Entry::Message(message, arrival) => (message, arrival),
        };
        let heeds =
            |it: &&mut Decoder| it.matches(message.topic) && it.source().heeds(message.retained);
        let Some(decoder) = decoders.iter_mut().find(heeds) else { return Ok(()) };
        if let Err(why) = decoder.decode(message, Some(arrival), &mut batch) {
            unreadable += 1;
            first_fault.get_or_insert(format!("on {} at {arrival}: {why}", message.topic));
        }
        for readings in batch.readings.chunk_by(|a, b| batch.device_of(a) == batch.device_of(b)) {
            let name = batch.device_of(&readings[0]);
            if options.device.as_ref().is_some_and(|wanted| wanted != name) {
                continue;
            }
            if !devices.contains_key(name) && devices.len() < limits::DEVICES {
                devices.insert(name.into(), Discovery::new(ENOUGH));
            }
            let device = devices
                .get_mut(name)
                .ok_or_else(|| format!("it holds more than {} devices", limits::DEVICES))?;
            (device.take((readings, &batch), arrival, decoder.source(), &options.rows))
                .map_err(|why| format!("{name} at {arrival}: {why}"))?;
        }
        Ok(())
    })?;
    let fault = first_fault.map(|first| {
        format!("{} could not be read, the first {first}", count(unreadable, "message"))
    });
    devices.retain(|_, device| device.readings() > 0);
    if devices.is_empty() {
        let which =
            options.device.as_ref().map(|device| format!(" of {device}")).unwrap_or_default();
        return Err(fault.unwrap_or(format!("it holds no readings{which}")));
    }
    notes.extend(fault.map(|fault| format!("{fault}.")));
    Ok(devices)
}

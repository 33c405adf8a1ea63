//! Files of raw waveform: each a snapshot, or a stretch of a continuous stream.

mod stamp;
mod text;
mod wav;

use std::{io, path::Path};

pub(super) use text::is_raw;

use stamp::time_in_name;

use super::{Error, FileKind, Options, Part, Progress};
use crate::{
    decode::WAVE,
    names::{count, list},
    rows::{
        choices::Heard,
        features::{Analyser, Cycle},
        stream::{Block, Motion, Stream},
    },
    time::Time,
};

/// A stream is read in pieces of this many frames, so that a long file takes no more memory.
const PIECE: usize = 1 << 16;

/// One file.
struct Sound {
    /// One for each axis.
    names: Vec<Option<String>>,
    sample_rate: f64,
    start: Option<Time>,
    is_cut_short: bool,
    /// Gives up to so many more frames, interleaved.
    read: Box<dyn FnMut(usize) -> io::Result<Vec<f64>>>,
}

/// `tables` are the other inputs, one of which may have the shaft's speed.
pub(super) fn read(
    (paths, kind): (&[&Path], FileKind),
    (options, tables): (&Options, &[Part]),
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Part, Error> {
    let mut files: Vec<(Option<Time>, &Path)> =
        paths.iter().map(|path| (time_in_name(path, options), *path)).collect();
    let mut timed = files.iter().filter(|(time, _)| time.is_some()).count();
    if let Some((_, path)) = files.iter().find(|(time, _)| time.is_none() && timed > 0) {
        return Err(Error::new(
            path,
            "its name holds no time, unlike the others; name it like 20200101T001000Z.wav",
        ));
    }
    // Shorter names first puts 9.wav before 10.wav.
    files.sort_by_key(|(time, path)| (*time, path.as_os_str().len(), *path));
    let mut reader = Reader {
        options,
        lone: files.len() == 1,
        part: Part::default(),
        axes: Vec::new(),
        motion: Motion::default(),
        speeds: speeds(options, tables).map_err(|why| Error::new(paths[0], why))?,
        end: Time(0),
    };
    let mut damaged = Vec::new();
    for (time, path) in files {
        let sound = if kind == FileKind::Wav { wav::open(path) } else { text::open(path, options) };
        let time = time.or(sound.as_ref().ok().and_then(|sound| sound.start));
        timed += usize::from(time.is_some());
        match sound.map_err(Fault::Damaged).and_then(|sound| reader.file(sound, time)) {
            Ok(()) => {}
            Err(Fault::Damaged(error)) => damaged
                .push(format!("{} ({error})", path.file_name().unwrap_or_default().display())),
            Err(Fault::Unfit(why)) => return Err(Error::new(path, why)),
        }
        progress(path.metadata().map_or(0, |file| file.len()));
    }
    if reader.part.series.times.is_empty() {
        return Err(Error::new(
            paths[0],
            if damaged.is_empty() {
                "it is shorter than one window, or has no strokes at a steady pace".into()
            } else {
                format!("cannot be read: {}", list(&damaged))
            },
        ));
    }
    if !damaged.is_empty() {
        notes.push(format!(
            "Left out {} that cannot be read: {}.",
            count(damaged.len(), "file"),
            list(&damaged)
        ));
    }
    reader.part.untimed = timed == 0 && !reader.part.series.waveforms[0].continuous;
    let (first, axes) = (&reader.part.series.waveforms[0], reader.axes.len());
    let what = if first.continuous { "a stream" } else { "snapshots" };
    notes.push(format!(
        "Read as {what} of {} at {} Hz.",
        count(axes, "waveform"),
        first.sample_rate
    ));
    Ok(reader.part)
}

/// The readings of the channel that gives the shaft's speed, if one does.
fn speeds(options: &Options, tables: &[Part]) -> Result<Vec<(Time, f64)>, String> {
    let of_model = options
        .target
        .iter()
        .flat_map(|it| &it.trained.waveforms)
        .find_map(|it| it.speed_channel());
    let Some(name) = of_model.or(options.rows.waves.speed_channel()) else { return Ok(Vec::new()) };
    let mut speeds = Vec::new();
    for Part { series, cells, .. } in tables {
        let Some(column) = series.column(name) else { continue };
        speeds.extend(
            (0..series.times.len()).map(|row| (series.times[row], series.row(row)[column])),
        );
        speeds.extend(
            cells.iter().filter(|it| it.slot as usize == column).map(|it| (it.time, it.value)),
        );
    }
    speeds.sort_by_key(|(time, _)| *time);
    match speeds.is_empty() {
        true => Err(format!(
            "no input has the speed `{name}`; add a CSV file of it, or give --rpm a number"
        )),
        false => Ok(speeds),
    }
}

enum Fault {
    Damaged(String),
    Unfit(String),
}

struct Reader<'a> {
    options: &'a Options,
    /// One file alone can only be a stream.
    lone: bool,
    part: Part,
    axes: Vec<(Analyser, Stream)>,
    motion: Motion,
    /// In time order.
    speeds: Vec<(Time, f64)>,
    /// Where the last file ended, for a stream whose files have no times.
    end: Time,
}

impl Reader<'_> {
    fn file(&mut self, mut sound: Sound, time: Option<Time>) -> Result<(), Fault> {
        let (axes, start, mut done) = (sound.names.len(), time.unwrap_or(self.end), 0);
        loop {
            let is_stream = self.axes.first().map_or(self.lone, |axis| axis.0.waveform.continuous);
            let piece = if is_stream { PIECE } else { usize::MAX };
            let samples = (sound.read)(piece).map_err(|error| Fault::Damaged(error.to_string()))?;
            let frames = samples.len() / axes;
            if frames == 0 && done > 0 {
                return Ok(());
            } else if frames == 0 || (sound.is_cut_short && !is_stream) {
                return Err(Fault::Damaged("it is empty, or cut short".into()));
            }
            self.prepare(&sound, frames).map_err(Fault::Unfit)?;
            let [begins, ends] =
                [done, done + frames].map(|it| start + self.axes[0].0.waveform.duration(it));
            self.block(&samples[..frames * axes], begins);
            (done, self.end) = (done + frames, ends);
        }
    }

    fn prepare(
        &mut self,
        Sound { names, sample_rate: rate, .. }: &Sound,
        points: usize,
    ) -> Result<(), String> {
        let (axes, options) = (names.len(), self.options);
        if let Some((first, _)) = self.axes.first() {
            if self.axes.len() != axes || first.waveform.check_rate(*rate).is_err() {
                let (earlier, earlier_rate) =
                    (count(self.axes.len(), "channel"), first.waveform.sample_rate);
                return Err(format!(
                    "it has {} at a sample rate of {rate} Hz, but the files before it have {earlier} at {earlier_rate} Hz",
                    count(axes, "channel")
                ));
            }
            return Ok(());
        }
        if let Some(stated) = options.rows.waves.sample_rate.filter(|stated| stated != rate) {
            return Err(format!(
                "its own sample rate is {rate} Hz, and not the {stated} Hz of --sample-rate"
            ));
        }
        let known = options.target.as_ref().map_or(&[][..], |target| &target.trained.waveforms);
        for (axis, name) in names.iter().enumerate() {
            let numbered = if axes == 1 { WAVE.into() } else { format!("{WAVE}{}", axis + 1) };
            let own = name.as_deref().unwrap_or(options.renamed(&numbered));
            let by_place = known.get(axis).filter(|_| known.len() == axes && name.is_none());
            let waveform =
                match by_place.or(known.iter().find(|it| it.source.eq_ignore_ascii_case(own))) {
                    Some(known) => known.check_rate(*rate).map(|()| known.clone())?,
                    None => {
                        let (sample_rate, continuous, is_first) = (*rate, self.lone, axis == 0);
                        options.rows.waves.waveform(Heard {
                            source: own,
                            sample_rate,
                            continuous,
                            points,
                            is_first,
                        })
                    }
                };
            let analyser = Analyser::new(waveform)?;
            self.part.series.channels.extend_from_slice(&analyser.channels);
            self.part.series.waveforms.push(analyser.waveform.clone());
            self.axes.push((analyser, Stream::default()));
        }
        Ok(())
    }

    /// Adds the rows that a block of interleaved samples completes.
    fn block(&mut self, interleaved: &[f64], time: Time) {
        let (series, axes, scale) =
            (&mut self.part.series, self.axes.len(), self.options.wav_scale);
        let known = self.speeds.partition_point(|(at, _)| *at <= time);
        self.motion.rpm = self.speeds.get(known.wrapping_sub(1)).map_or(f64::NAN, |(_, rpm)| *rpm);
        let width = series.channels.len();
        let columns = self.axes.iter().scan(0, |next, (analyser, _)| {
            Some(std::mem::replace(next, *next + analyser.channels.len()))
        });
        let mut order: Vec<(usize, usize)> = columns.enumerate().collect();
        // The waveform that marks the strokes goes before those that follow it.
        order.sort_by_key(|(axis, _)| {
            matches!(self.axes[*axis].0.waveform.cycle, Some(Cycle::Follows(_)))
        });
        // A stroke may be complete in one axis a block later than in another.
        let first_row = if self.axes[0].0.waveform.is_by_stroke() { 0 } else { series.times.len() };
        for (axis, column) in order {
            let (analyser, stream) = &mut self.axes[axis];
            let samples: Vec<f32> =
                interleaved[axis..].iter().step_by(axes).map(|it| (it * scale) as f32).collect();
            let block = Block { samples: &samples, time, stamped: true };
            let after_gap =
                stream.push(block, (analyser, &mut self.motion), &mut |time, features| {
                    let row = series.times[first_row..]
                        .binary_search(&time)
                        .map_or(series.times.len(), |it| first_row + it);
                    if row == series.times.len() {
                        series.times.push(time);
                        series.values.resize((row + 1) * width, f64::NAN);
                    }
                    series.values[row * width + column..][..features.len()]
                        .copy_from_slice(features);
                });
            series.breaks.extend(after_gap.then_some(time));
        }
    }
}

//! WAV files: each a snapshot, or a stretch of a continuous stream.

use std::path::Path;

use hound::{SampleFormat, WavReader};

use super::{Error, Options, Part, Progress};
use crate::{
    decode::WAVE,
    names::{count, list},
    rows::stream::{Analyser, Block, Stream},
    time::{Time, spelling::Stamp},
};

/// A stream is read in pieces of this many frames, so that a long file takes no more memory.
const PIECE: usize = 1 << 16;

pub(super) fn read(
    paths: &[&Path],
    options: &Options,
    progress: Progress<'_>,
    notes: &mut Vec<String>,
) -> Result<Part, Error> {
    let mut files: Vec<(Option<Time>, &Path)> =
        paths.iter().map(|path| (time_in_name(path, options), *path)).collect();
    let timed = files.iter().filter(|(time, _)| time.is_some()).count();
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
        end: Time(0),
    };
    let mut damaged = Vec::new();
    for (time, path) in files {
        match reader.file(path, time) {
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
                "it is shorter than one window".into()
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
    Ok(reader.part)
}

/// The longest stretch of the file's name that is a date with a time, or an epoch count.
fn time_in_name(path: &Path, options: &Options) -> Option<Time> {
    let name = path.file_stem()?.to_str()?;
    let is_digit = |at: usize| name.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let starts = (0..name.len()).filter(|&at| is_digit(at) && !is_digit(at.wrapping_sub(1)));
    let mut stretches = starts.flat_map(|start| {
        (start + 8..=name.len())
            .rev()
            .filter(|&end| !is_digit(end))
            .filter_map(move |end| name.get(start..end))
    });
    stretches.find_map(|text| match (text.len(), text.bytes().all(|byte| byte.is_ascii_digit())) {
        (14, true) => {
            Stamp::parse(&format!("{}T{}", &text[..8], &text[8..]))?.alone(&options.zone).ok()
        }
        (10 | 13, true) => Time::from_epoch(text.parse().ok()?),
        _ => Stamp::parse(text)?.alone(&options.zone).ok(),
    })
}

enum Fault {
    Damaged(hound::Error),
    Unfit(String),
}

struct Reader<'a> {
    options: &'a Options,
    /// One file alone can only be a stream.
    lone: bool,
    part: Part,
    axes: Vec<(Analyser, Stream)>,
    /// Where the last file ended, for a stream whose files have no times.
    end: Time,
}

impl Reader<'_> {
    fn file(&mut self, path: &Path, time: Option<Time>) -> Result<(), Fault> {
        let mut wav = WavReader::open(path).map_err(Fault::Damaged)?;
        let spec = wav.spec();
        let (axes, rate) = (usize::from(spec.channels), f64::from(spec.sample_rate));
        self.prepare(axes, rate).map_err(Fault::Unfit)?;
        let waveform = self.axes[0].0.waveform.clone();
        let piece = if waveform.continuous { PIECE * axes } else { usize::MAX };
        let (start, scale, mut done) = (time.unwrap_or(self.end), self.options.wav_scale, 0);
        loop {
            let scaled = |sample: f64| (sample * scale) as f32;
            let samples: Result<Vec<f32>, _> = match spec.sample_format {
                SampleFormat::Int => wav
                    .samples::<i32>()
                    .take(piece)
                    .map(|sample| Ok(scaled(sample?.into())))
                    .collect(),
                SampleFormat::Float => wav
                    .samples::<f32>()
                    .take(piece)
                    .map(|sample| Ok(scaled(sample?.into())))
                    .collect(),
            };
            let samples = samples.map_err(Fault::Damaged)?;
            if samples.len() < axes {
                self.end = start + waveform.duration(done);
                return Ok(());
            }
            self.block(&samples[..samples.len() / axes * axes], start + waveform.duration(done));
            done += samples.len() / axes;
        }
    }

    fn prepare(&mut self, axes: usize, rate: f64) -> Result<(), String> {
        if let Some((first, _)) = self.axes.first() {
            if self.axes.len() != axes || first.waveform.check_rate(rate).is_err() {
                let (earlier, earlier_rate) =
                    (count(self.axes.len(), "channel"), first.waveform.sample_rate);
                return Err(format!(
                    "it has {} at a sample rate of {rate} Hz, but the files before it have {earlier} at {earlier_rate} Hz",
                    count(axes, "channel")
                ));
            }
            return Ok(());
        }
        let targets = self
            .options
            .target
            .as_ref()
            .map(|target| &target.trained.waveforms)
            .filter(|known| known.len() == axes);
        for axis in 0..axes {
            let own = if axes == 1 { WAVE.into() } else { format!("{WAVE}{}", axis + 1) };
            let source = targets.map_or(self.options.renamed(&own), |known| &known[axis].source);
            let analyser = Analyser::new(self.options.waveform(source, rate, self.lone)?)?;
            self.part.series.channels.extend(analyser.spectrum.channels(source));
            self.part.series.waveforms.push(analyser.waveform.clone());
            self.axes.push((analyser, Stream::default()));
        }
        Ok(())
    }

    /// Adds the rows that a block of interleaved samples completes.
    fn block(&mut self, interleaved: &[f32], time: Time) {
        let (series, axes) = (&mut self.part.series, self.axes.len());
        let (width, first_row) = (series.channels.len(), series.times.len());
        for (axis, (analyser, stream)) in self.axes.iter_mut().enumerate() {
            let samples: Vec<f32> = interleaved[axis..].iter().step_by(axes).copied().collect();
            let mut row = first_row;
            let after_gap = stream.push(
                Block { samples: &samples, time, stamped: true },
                analyser,
                &mut |time, features| {
                    if row == series.times.len() {
                        series.times.push(time);
                        series.values.resize((row + 1) * width, f64::NAN);
                    }
                    series.values[row * width + axis * features.len()..][..features.len()]
                        .copy_from_slice(features);
                    row += 1;
                },
            );
            series.breaks.extend(after_gap.then_some(time));
        }
    }
}

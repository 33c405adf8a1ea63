//! Reads what users have saved: CSV files, WAV files and recordings.

mod account;
pub mod csv;
mod discovery;
mod merge;
pub mod model_file;
pub mod playback;
pub mod recording;
mod unpack;
mod waves;

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::tz::TimeZone;

use crate::{
    decode::Source,
    engine::Profile,
    rows::{
        choices::RowChoices,
        frame::{Cell, Timing},
        series::Series,
    },
    time::Time,
};

#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub message: String,
}

impl Error {
    pub fn new(path: &Path, message: impl fmt::Display) -> Self {
        Self { path: path.into(), message: message.to_string() }
    }
}

/// The stretch of a history that is wanted.
#[derive(Clone, Debug, Default)]
pub struct Window {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub excluded: Vec<[Time; 2]>,
}

impl Window {
    pub fn contains(&self, time: Time) -> bool {
        self.from.is_none_or(|from| time >= from)
            && self.to.is_none_or(|to| time < to)
            && !self.excluded.iter().any(|[from, to]| (*from..*to).contains(&time))
    }
}

#[derive(Clone)]
pub struct Options {
    pub zone: TimeZone,
    pub table: csv::Declared,
    /// Only this device.
    pub device: Option<String>,
    pub rename: BTreeMap<String, String>,
    pub window: Window,
    pub rows: RowChoices,
    /// Whether a table holds a waveform's points.
    pub is_waveform: bool,
    pub wav_scale: f64,
    /// The model that the history is read for. It decides how rows are made.
    pub target: Option<Arc<Profile>>,
    /// A channel to keep although that model does not use it.
    pub extra_channel: Option<String>,
    /// How to read a recording, in place of what its headers say.
    pub sources: Option<Vec<Source>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            zone: TimeZone::UTC,
            table: csv::Declared::default(),
            device: None,
            rename: BTreeMap::new(),
            window: Window::default(),
            rows: RowChoices::default(),
            is_waveform: false,
            wav_scale: 1.0,
            target: None,
            extra_channel: None,
            sources: None,
        }
    }
}

impl Options {
    /// Whether anything is asked for that needs the rows to be made first.
    pub fn picks_rows(&self) -> bool {
        let Window { from, to, excluded } = &self.window;
        from.or(*to).is_some()
            || !excluded.is_empty()
            || !self.rename.is_empty()
            || self.device.is_some()
            || self.extra_channel.is_some()
    }

    fn renamed<'a>(&'a self, name: &'a str) -> &'a str {
        self.rename.get(name).map_or(name, String::as_str)
    }
}

/// What one input says about one device: rows in `series`, or readings still to be joined.
#[derive(Debug, Default)]
struct Part {
    path: PathBuf,
    series: Series,
    cells: Vec<Cell>,
    /// Its times only count the rows.
    untimed: bool,
    by_exception: bool,
    /// By which its rows have been joined already, if they have.
    timing: Option<Timing>,
}

pub struct History {
    /// One for each device.
    pub series: Vec<Series>,
    pub timing: Timing,
    /// What was assumed or left out, in plain words.
    pub notes: Vec<String>,
}

/// Is told how many more bytes have been read.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    Csv,
    Wav,
    Recording,
}

/// The files that `inputs` stand for. A folder gives its WAV and CSV files, or else its text files.
pub fn files(inputs: &[PathBuf]) -> Result<Vec<(PathBuf, FileKind)>, Error> {
    let by_extension = |path: &Path| match path.extension()?.to_str()?.to_lowercase().as_str() {
        "wav" => Some(FileKind::Wav),
        "csv" | "tsv" => Some(FileKind::Csv),
        _ => None,
    };
    // Loggers end a name in its time, too.
    let is_text = |path: &Path| {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        path.is_file()
            && (["txt", "dat", "asc", "lvm"].contains(&&*ending) || ending.parse::<u32>().is_ok())
    };
    let mut files = Vec::new();
    for input in inputs {
        let failed = |error: std::io::Error| Error::new(input, error);
        if input.is_dir() {
            let entries = fs::read_dir(input)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut paths: Vec<PathBuf> = entries.map_err(failed)?;
            paths.retain(|path| {
                !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            });
            paths.sort();
            let before = files.len();
            files.extend(paths.iter().filter_map(|path| Some((path.clone(), by_extension(path)?))));
            if files.len() == before {
                files.extend(
                    paths
                        .into_iter()
                        .filter(|path| is_text(path))
                        .map(|path| (path, FileKind::Csv)),
                );
            }
            if files.len() == before {
                return Err(Error::new(input, "this folder holds no WAV, CSV or text files"));
            }
        } else if input.is_file() {
            let mut start = Vec::new();
            File::open(input)
                .and_then(|file| file.take(4096).read_to_end(&mut start))
                .map_err(failed)?;
            let kind = match start {
                _ if matches!(start.get(..4), Some(b"RIFF" | b"RF64" | b"BW64" | b"RIFX")) => {
                    FileKind::Wav
                }
                _ if recording::is_header(&start) => FileKind::Recording,
                _ => FileKind::Csv,
            };
            files.push((input.clone(), kind));
        } else {
            // A pipe can be read only once.
            fs::metadata(input).map_err(failed)?;
            files.push((input.clone(), FileKind::Csv));
        }
    }
    Ok(files)
}

pub fn load(
    files: &[(PathBuf, FileKind)],
    options: &Options,
    progress: Progress<'_>,
) -> Result<History, Error> {
    let (mut parts, mut notes) = (Vec::new(), Vec::new());
    let mut told = std::collections::BTreeSet::new();
    let mut wavs: BTreeMap<(&Path, FileKind), Vec<&Path>> = BTreeMap::new();
    // Every file's cells come in the model's units, or else in the first file's.
    let options = &mut options.clone();
    options
        .table
        .units
        .extend(options.target.iter().flat_map(|target| target.trained.units.clone()));
    for (path, kind) in files {
        let mut said = Vec::new();
        let read = match kind {
            _ if *kind == FileKind::Wav
                || (*kind == FileKind::Csv && waves::is_raw(path, options)) =>
            {
                wavs.entry((path.parent().unwrap_or(path), *kind)).or_default().push(path);
                continue;
            }
            FileKind::Csv | FileKind::Wav => File::open(path)
                .map_err(|error| error.to_string())
                .and_then(|file| csv::read(file, options, progress, &mut said)),
            FileKind::Recording => unpack::read(path, options, progress, &mut said),
        };
        for part in read.map_err(|why| Error::new(path, why))? {
            let fresh = part
                .series
                .units
                .clone()
                .into_iter()
                .filter(|it| options.table.unit_of(&it.0).is_none());
            options.table.units.extend(fresh.collect::<Vec<_>>());
            parts.push(Part { path: path.clone(), ..part });
        }
        let name = path.file_name().unwrap_or_default().display();
        // How like files were read is said once.
        said.retain(|note| !note.starts_with("Read as") || told.insert(note.clone()));
        notes.extend(
            said.into_iter()
                .map(|note| if files.len() > 1 { format!("{name}: {note}") } else { note }),
        );
    }
    for ((folder, kind), paths) in wavs {
        let path = if paths.len() == 1 { paths[0] } else { folder };
        let part = waves::read((&paths, kind), (options, &parts), progress, &mut notes)?;
        parts.push(Part { path: path.into(), ..part });
    }
    merge::merge(parts, options, notes)
}

/// Reads one CSV file that is already in memory.
pub fn load_csv(bytes: &[u8], options: &Options) -> Result<History, Error> {
    let mut notes = Vec::new();
    let parts = csv::read(bytes, options, &|_| {}, &mut notes)
        .map_err(|why| Error::new(Path::new("data"), why))?;
    merge::merge(parts, options, notes)
}

//! The samples of a WAV file. Integers are counts.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use super::Sound;
use crate::decode::binary::{ByteOrder, Number};

const INTEGERS: u16 = 1;
const FLOATS: u16 = 3;

pub(super) fn open(path: &Path) -> Result<Sound, String> {
    let mut file = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    let head =
        waveadapter::header::read_wav_header(&mut file).map_err(|error| error.to_string())?;
    let (format, axes) = (&head.fmt, head.channels());
    let code =
        format.sub_format().map_or(format.format_code, |id| u16::from_le_bytes([id[0], id[1]]));
    let size = usize::from(format.block_align).checked_div(axes).unwrap_or(0);
    let bits =
        format.valid_bits_per_sample().filter(|bits| *bits > 0).unwrap_or(format.bits_per_sample);
    let number = match (code, size) {
        (INTEGERS, 1) => Number::Uint8,
        (INTEGERS, 2) => Number::Int16,
        (INTEGERS, 3 | 4) => Number::Int32,
        (FLOATS, 4) => Number::F32,
        (FLOATS, 8) => Number::F64,
        _ => {
            return Err(format!(
                "its format is {code:#x} with {bits} bits; save it as PCM or floats"
            ));
        }
    };
    // An integer's bits are the highest ones of its container.
    let unused =
        if code == INTEGERS { (8 * number.size() as i32 - i32::from(bits)).max(0) } else { 0 };
    let (zero, gain) = (if size == 1 { 128.0 } else { 0.0 }, 0.5f64.powi(unused));
    let present = file
        .seek(SeekFrom::End(0))
        .map_err(|error| error.to_string())?
        .saturating_sub(head.data_offset);
    // A recorder that was cut off has never filled in the length.
    let is_unknown = head.length_is_unknown() || head.data_length == 0;
    file.seek(SeekFrom::Start(head.data_offset)).map_err(|error| error.to_string())?;
    let (mut data, mut bytes) =
        (file.take(if is_unknown { present } else { head.data_length }), Vec::new());
    let read = move |frames: usize| {
        bytes.clear();
        (&mut data).take(frames.saturating_mul(axes * size) as u64).read_to_end(&mut bytes)?;
        if size == 3 {
            bytes = bytes
                .as_chunks()
                .0
                .iter()
                .flat_map(|&[low, middle, high]| [0, low, middle, high])
                .collect();
        }
        let mut samples = Vec::with_capacity(bytes.len() / number.size());
        number.unpack(ByteOrder::Little, &bytes, 1, |sample| samples.push((sample - zero) * gain));
        Ok(samples)
    };
    Ok(Sound {
        names: vec![None; axes],
        sample_rate: format.sample_rate.into(),
        start: None,
        is_cut_short: !is_unknown && present < head.data_length,
        read: Box::new(read),
    })
}

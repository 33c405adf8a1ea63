//! The WAV reader, through to features.
#![no_main]

use offkilter::history::{FileKind, Options, load};

/// One channel of 16 bits at 4 kHz, of a length that was never filled in.
const HEAD: &[u8] =
    b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\xa0\x0f\0\0\x40\x1f\0\0\x02\0\x10\0data\0\0\0\0";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Zeros leave the sound header as it is, so the fuzzer starts from one.
    let file = bytes.iter().zip(HEAD.iter().chain(&[0; 2048])).map(|(byte, head)| byte ^ head);
    let path = std::env::temp_dir().join("offkilter-fuzz.wav");
    std::fs::write(&path, file.chain(0..=255).cycle().take(4096).collect::<Vec<u8>>()).unwrap();
    let history = load(&[(path, FileKind::Wav)], &Options::default(), &|_| {});
    for series in history.into_iter().flat_map(|history| history.series) {
        assert_eq!(series.values.len(), series.times.len() * series.channels.len());
    }
});

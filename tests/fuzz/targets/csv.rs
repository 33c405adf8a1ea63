//! The CSV reader, through to joined rows.
#![no_main]

use offkilter::history::{Options, load_csv};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    options.rows.mode_channel = Some("recipe".into());
    for series in load_csv(bytes, &options).into_iter().flat_map(|history| history.series) {
        assert!(series.times.is_sorted());
        assert_eq!(series.values.len(), series.times.len() * series.channels.len());
    }
});

//! WAV files as recorders and libraries write them.

use offkilter::simulate::Noise;

use crate::rig::{Folder, vibration};

/// `format` is 1 for integers and 3 for floats. With `valid` bits, the header is the extensible one.
fn wav(format: u16, bytes: u16, valid: Option<u16>, data: &[u8]) -> Vec<u8> {
    let words = |words: &[u16]| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let chunk =
        |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_le_bytes(), body].concat();
    let tag = if valid.is_some() { 0xFFFE } else { format };
    let mut head = words(&[tag, 1, 4000, 0, 4000 * bytes, 0, bytes, 8 * bytes]);
    if let Some(valid) = valid {
        head.extend(words(&[22, valid, 4, 0, format, 0, 0, 0x10, 0x80, 0xAA00, 0x3800, 0x719B]));
    }
    chunk(b"RIFF", &[b"WAVE".into(), chunk(b"fmt ", &head), chunk(b"data", data)].concat())
}

#[test]
fn each_container_gives_the_same_scores() {
    let (folder, samples) = (Folder::new(), vibration::samples(&mut Noise::new(1), 0..60_000, 0.0));
    let each = |spell: &dyn Fn(i16) -> Vec<u8>| samples.iter().flat_map(|it| spell(*it)).collect();
    let [short, high, double]: [Vec<u8>; 3] = [
        each(&|it| it.to_le_bytes().into()),
        each(&|it| (i32::from(it) << 8).to_le_bytes().into()),
        each(&|it| f64::from(it).to_le_bytes().into()),
    ];
    let plain = wav(1, 2, None, &short);
    let unfilled = |size: [u8; 4]| [b"RIFF", &size, &plain[8..40], &size, &short[..]].concat();
    let sizes = [short.len() + 72, short.len(), samples.len()].map(|it| (it as u64).to_le_bytes());
    let ds64 = [&b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0"[..], &sizes.concat(), &[0; 4]].concat();
    let scores = |file: &[u8]| {
        folder.write("other.wav", file);
        folder.ok("replay other.wav --model m.json --scores scores.csv");
        folder.read("scores.csv")
    };
    folder.write("plain.wav", &plain);
    folder.ok("train plain.wav -o m.json --window 128 --bands 8");
    let expected = scores(&plain);
    assert_eq!(expected.lines().count(), 937);
    for (name, file) in [
        ("24 bits in 32", wav(1, 4, Some(24), &high)),
        ("64-bit floats", wav(3, 8, None, &double)),
        ("a length of 0", unfilled([0; 4])),
        ("the longest length", unfilled([0xFF; 4])),
        ("RF64", [&ds64, &unfilled([0xFF; 4])[12..]].concat()),
    ] {
        assert!(scores(&file) == expected, "{name}");
    }
}

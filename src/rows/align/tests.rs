use super::*;

/// An aligner of two channels at one row a second, with the frames that it gave.
struct Bench {
    aligner: Aligner,
    timing: Timing,
    now: Now,
    frames: Vec<(f64, bool, [f64; 2])>,
}

impl Bench {
    fn new() -> Self {
        Self {
            aligner: Aligner::new(2),
            timing: Timing::every(SECOND),
            now: Now::default(),
            frames: Vec::new(),
        }
    }

    fn send(&mut self, seconds: f64, readings: &[(u32, f64)]) -> Result<(), Refusal> {
        let time = Time((seconds * 1e6) as i64);
        let cells: Vec<_> =
            readings.iter().map(|&(slot, value)| Cell { time, slot, value }).collect();
        let mut keep = keeper(&mut self.frames);
        self.aligner.push(&cells, true, &self.timing, self.now, &mut keep)
    }

    fn row(&mut self, seconds: f64, value: f64) -> Result<(), Refusal> {
        self.send(seconds, &[(0, value), (1, value)])
    }

    fn wait_until(&mut self, seconds: i64) {
        self.aligner.advance(&self.timing, seconds * SECOND, &mut keeper(&mut self.frames));
    }

    fn times(&self) -> Vec<(f64, bool)> {
        self.frames.iter().map(|frame| (frame.0, frame.1)).collect()
    }

    fn values(&self) -> Vec<[f64; 2]> {
        self.frames.iter().map(|frame| frame.2).collect()
    }
}

fn keeper(frames: &mut Vec<(f64, bool, [f64; 2])>) -> impl FnMut(Frame<'_>) {
    |frame| {
        frames.push((frame.time.0 as f64 / 1e6, frame.after_gap, frame.values.try_into().unwrap()))
    }
}

#[test]
fn complete_rows_pass_as_they_come_and_a_long_step_is_a_gap() {
    let mut bench = Bench::new();
    for seconds in [0.0, 0.25, 5.25, 10.5] {
        bench.row(seconds, seconds).unwrap();
    }
    assert_eq!(bench.times(), [(0.0, false), (0.25, false), (5.25, false), (10.5, true)]);
}

#[test]
fn a_redelivered_burst_is_not_new_but_a_clock_set_back_is_followed() {
    let mut bench = Bench::new();
    (100..120).for_each(|second| bench.row(second.into(), 1.0).unwrap());
    assert!((105..120).all(|second| bench.row(second.into(), 1.0) == Err(Refusal::Duplicate)));
    let after_setting = [110.0, 111.0, 112.0, 113.0].map(|second| {
        bench.now.steady += SECOND;
        bench.row(second, 2.0).is_ok()
    });
    assert_eq!(after_setting, [false, false, true, true]);
    assert_eq!(bench.times()[20..], [(112.0, true), (113.0, false)]);
}

#[test]
fn one_wrong_time_does_not_make_the_rest_late() {
    for wrong in [3600.0, 3e10] {
        let mut bench = Bench::new();
        bench.row(0.0, 1.0).unwrap();
        let _ = bench.row(wrong, 1.0);
        let taken = (1..=10).filter(|&second| bench.row(second.into(), 2.0).is_ok()).count();
        assert!(taken >= 8, "{taken} after {wrong}");
    }
}

#[test]
fn coarse_time_stamps_lose_no_rows() {
    let mut bench = Bench::new();
    assert!([1.0, 2.0, 3.0].into_iter().all(|value| bench.row(7.0, value).is_ok()));
}

#[test]
fn tags_on_their_own_topics_are_joined_whatever_their_order() {
    let mut bench = Bench::new();
    for (slot, offset) in [(0, 0.0), (1, 0.1)] {
        for second in 0..3 {
            bench
                .send(f64::from(second) + offset, &[(slot, f64::from(second + 10 * slot))])
                .unwrap();
        }
    }
    assert_eq!(bench.values(), [[0.0, 10.0], [1.0, 11.0], [2.0, 12.0]]);
}

#[test]
fn a_row_waits_only_so_long_and_then_holds_the_last_value() {
    let mut bench = Bench::new();
    bench.row(0.0, 1.0).unwrap();
    bench.send(1.0, &[(0, 2.0)]).unwrap();
    bench.wait_until(2);
    assert_eq!(bench.frames.len(), 1);
    bench.wait_until(3);
    assert_eq!(bench.values()[1], [2.0, 1.0]);
    bench.send(1.1, &[(1, 5.0)]).unwrap();
    bench.send(2.0, &[(0, 3.0)]).unwrap();
    bench.wait_until(60);
    assert_eq!(
        bench.values()[2..],
        [[3.0, 5.0]],
        "the late value is held, and silence adds no rows"
    );
}

#[test]
fn a_slow_channel_is_not_waited_for() {
    let mut bench = Bench::new();
    bench.row(0.0, 1.0).unwrap();
    (1..=5).for_each(|second| bench.send(second.into(), &[(0, 2.0)]).unwrap());
    bench.wait_until(3);
    bench.send(6.0, &[(0, 3.0)]).unwrap();
    assert_eq!(bench.frames.last(), Some(&(6.0, false, [3.0, 1.0])));
}

#[test]
fn values_sent_on_change_hold_through_silence() {
    let mut bench = Bench::new();
    bench.timing.by_exception = true;
    bench.row(0.0, 1.0).unwrap();
    bench.wait_until(10);
    assert_eq!(bench.frames.len(), 8);
    bench.send(30.0, &[(1, 9.0)]).unwrap();
    assert_eq!(bench.frames.len(), 31);
    assert_eq!(bench.frames[30], (30.0, false, [1.0, 9.0]));
    assert!(bench.frames.iter().all(|frame| !frame.1));
}

#[test]
fn a_message_without_a_usable_reading_does_not_move_the_clock() {
    let mut bench = Bench::new();
    bench.row(0.0, 1.0).unwrap();
    assert_eq!(bench.send(5000.0, &[(0, f64::NAN)]), Err(Refusal::Unusable));
    bench.row(1.0, 1.0).unwrap();
    assert_eq!(bench.times(), [(0.0, false), (1.0, false)]);
}

#[test]
fn two_tags_with_one_value_and_time_are_not_duplicates() {
    let mut bench = Bench::new();
    bench.row(0.0, 5.0).unwrap();
    assert_eq!([0, 1].map(|slot| bench.send(1.0, &[(slot, 0.0)])), [Ok(()); 2]);
    assert_eq!(bench.values()[1], [0.0, 0.0]);
}

#[test]
fn a_batch_that_comes_again_or_overlaps_adds_only_its_new_rows() {
    let mut bench = Bench::new();
    for seconds in [0..60, 60..120, 0..60, 100..130] {
        let cells: Vec<_> = seconds
            .flat_map(|second| {
                [0, 1].map(|slot| Cell { time: Time(second * SECOND), slot, value: second as f64 })
            })
            .collect();
        let _ = bench.aligner.push(
            &cells,
            true,
            &bench.timing,
            Now::default(),
            &mut keeper(&mut bench.frames),
        );
    }
    assert_eq!(
        bench.times(),
        (0..130).map(|second| (f64::from(second), false)).collect::<Vec<_>>()
    );
}

#[test]
fn a_clock_set_forward_is_a_gap_and_not_an_hour_of_held_rows() {
    let mut bench = Bench::new();
    bench.timing.by_exception = true;
    bench.row(0.0, 1.0).unwrap();
    bench.row(3600.0, 1.0).unwrap();
    assert_eq!(bench.times(), [(0.0, false), (3600.0, true)]);
}

#[test]
fn a_feed_much_faster_than_the_model_is_thinned_to_its_period() {
    for (step, rows, most_unthinned) in [(0.25, 400, 3), (0.01, 10_000, 3000)] {
        let mut bench = Bench::new();
        (0..rows).for_each(|row| _ = bench.row(1000.0 + step * f64::from(row), row.into()));
        let steps: Vec<f64> = bench.times().windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        assert!(
            steps.len() > most_unthinned + 60
                && steps[most_unthinned..].iter().all(|step| (step - 1.0).abs() < 1e-3),
            "{steps:?}"
        );
    }
}

//! The mathematics, on seeded simulations and against independent tools.

use std::sync::Arc;

use offkilter::detect::*;
use offkilter::model::*;
use offkilter::simulate::Pump;

#[test]
fn a_fault_is_raised_blamed_and_cleared() {
    let mut pump = Pump::new(1);
    let channels =
        Pump::CHANNELS.map(|name| Channel { name: name.into(), kind: ChannelKind::Process });
    let values: Vec<f64> = (0..20_000).flat_map(|_| pump.sample()).collect();
    let data =
        TrainingData { channels: &channels, values: &values, starts: &[], period_seconds: 1.0 };
    let model = fit(&data, &FitOptions::default()).unwrap();
    let detector = Detector::new(Arc::new(model), &Settings::default()).unwrap();
    let (mut tracker, mut scratch) = (Tracker::new(&detector), Scratch::default());
    for (rows, fault, expected) in
        [(5000, 0.0, None), (60, 3.0, Some(Severity::Alarm)), (4000, 0.0, None)]
    {
        for _ in 0..rows {
            let mut sample = pump.sample();
            sample[1] += fault;
            tracker.step(&detector, &mut scratch, &sample);
        }
        assert_eq!(tracker.severity(), expected);
        assert!(expected.is_none() || tracker.explain(&detector)[0].channel == 1);
    }
}

//! Models of many channels, which are kept in low rank if their data allows it.

use std::sync::Arc;

use offkilter::model::Model;
use offkilter::simulate::Noise;
use serde_json::Value;

use crate::rig::{Device, Rows, assert_near, changed, normal_plant, stepped, train};

const WIDTH: usize = 67;

fn factors(model: &mut Value) -> &mut Value {
    &mut model["expectation"]["projection"]["factors"]
}

fn causes(model: &Model) -> Option<usize> {
    let mut file = serde_json::to_value(model).unwrap();
    Some(factors(&mut file)["effects"]["values"].as_array()?.len() / WIDTH)
}

#[test]
fn a_few_shared_causes_are_found_and_score_as_the_whole_matrix_does() {
    let model = train(&normal_plant(1, WIDTH, 10_000));
    assert_eq!(causes(&model), Some(2));
    let mut file = serde_json::to_value(&*model).unwrap();
    factors(&mut file).take();
    let whole = Arc::new(serde_json::from_value(file).unwrap());

    let (mut quick, mut slow) = (Device::new(&model), Device::new(&whole));
    let gappy = changed(normal_plant(2, WIDTH, 3000), |at, row| {
        row[at % WIDTH] = if at % 7 == 0 { f64::NAN } else { row[at % WIDTH] };
    });
    for row in gappy {
        if let Some((quick, slow)) = quick.step(&row).zip(slow.step(&row)) {
            assert_near(quick.ratio, slow.ratio, 1e-3);
            assert!(!quick.is_call);
        }
    }
    assert_eq!(quick.blames(&stepped(normal_plant(3, WIDTH, 300), 66, 2.0)), Some(66));
}

#[test]
fn many_relations_of_their_own_are_all_kept() {
    let twins = |seed, rows| -> Rows {
        let mut noise = Noise::new(seed);
        changed(normal_plant(seed, WIDTH, rows), |_, row| {
            (1..WIDTH).step_by(2).for_each(|at| row[at] = row[at - 1] + 0.1 * noise.normal());
        })
    };
    assert_eq!(causes(&train(&twins(1, 10_000))), None);
}

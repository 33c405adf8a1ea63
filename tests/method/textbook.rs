//! Plain dynamic PCA. The expected numbers are from NumPy 2.4 and SciPy 1.17.

use std::sync::Arc;

use offkilter::fit::{Components, FitOptions};
use offkilter::rows::lag::LagWindow;

use crate::rig::*;

const TEXTBOOK: FitOptions = FitOptions {
    lags: offkilter::fit::Lags::Count(2),
    components: Components::Count(4),
    textbook: true,
    drop_outliers: false,
    context: Vec::new(),
    angles: Vec::new(),
};

fn reference_rows(count: usize) -> Rows {
    let (mut uniform, mut previous) = (uniform(), 0.0);
    let row = |_| {
        let [a, b, c, d] = [(); 4].map(|()| uniform());
        vec![a, a + 0.3 * b, 10.0 + 5.0 * c + std::mem::replace(&mut previous, a), d - b]
    };
    (0..count).map(row).collect()
}

#[test]
fn five_samples_stack_into_three_rows() {
    let mut window = LagWindow::new(2, 2);
    let mut rows = Vec::new();
    for sample in [[1., 2.], [3., 4.], [5., 6.], [7., 8.], [9., 10.]] {
        window.push(&sample);
        if window.is_full() {
            let mut row = [0.0; 6];
            window.stack(&mut row);
            rows.push(row);
        }
    }
    assert_eq!(
        rows,
        [[5., 6., 3., 4., 1., 2.], [7., 8., 5., 6., 3., 4.], [9., 10., 7., 8., 5., 6.]]
    );
}

#[test]
fn statistics_and_limits_match_numpy() {
    let rows = reference_rows(205);
    let model = Arc::new(try_fit(&rows[..200], &TEXTBOOK).unwrap());
    let eigenvalues = [2.330909, 1.989905, 1.786480, 1.162077];
    for (actual, expected) in model.diagnostics().eigenvalues.iter().zip(eigenvalues) {
        assert_near(*actual, expected, 1e-5);
    }
    let mut device = Device::new(&model);
    assert_near(device.detector.t2_limit(), 13.950740, 1e-4);
    assert_near(device.detector.spe_limit(), 14.383071, 1e-4);
    let scores: Vec<_> = rows[200..].iter().filter_map(|row| device.step(row)).collect();
    let expected = [(0.647875, 6.261777), (3.198011, 4.718418), (3.851776, 4.329527)];
    assert_eq!(scores.len(), expected.len());
    for (score, (t2, spe)) in scores.iter().zip(expected) {
        assert_near(score.t2, t2, 1e-4);
        assert_near(score.spe, spe, 1e-4);
    }
}

#[test]
fn the_f_limit_holds_on_many_rows() {
    let model = Arc::new(try_fit(&reference_rows(150_000), &TEXTBOOK).unwrap());
    assert_near(Device::new(&model).detector.t2_limit(), 13.277557, 1e-4);
}

/// Against the 95th percentiles of 2000 random correlation matrices of 498 rows by 30 columns.
#[test]
fn the_parallel_line_matches_simulation() {
    let model = train(&normal_plant(1, 10, 500));
    for (rank, expected) in [(0, 1.548), (1, 1.465), (4, 1.318), (9, 1.152), (14, 1.017)] {
        assert_near(model.diagnostics().parallel_line[rank], expected, 0.02);
    }
}

#[test]
fn no_training_row_spans_a_gap() {
    let rows = reference_rows(300);
    let eigenvalues = |rows: &[Vec<f64>], start: usize| {
        let model = fit_channels(&process_channels(4), rows, &[start], &TEXTBOOK).unwrap();
        assert_eq!(model.diagnostics().rows, 296);
        model.diagnostics().eigenvalues.clone()
    };
    let swapped = [&rows[100..], &rows[..100]].concat();
    for (a, b) in eigenvalues(&rows, 100).into_iter().zip(eigenvalues(&swapped, 200)) {
        assert_near(a, b, 1e-5);
    }
}

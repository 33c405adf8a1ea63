//! Independent jobs on all cores, with results that do not depend on how many there are.

use std::sync::Mutex;

/// `job` applied to each item, in order.
pub(super) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    job: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().expect("taking a job cannot panic").next();
    let work = || {
        while let Some((item, result)) = next() {
            *result = Some(job(item));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work();
    });
    results.into_iter().flatten().collect()
}

//! What the processor's cache is told.

/// A load that straddles two lines costs twice.
pub(crate) const LINE_BYTES: usize = 64;
/// More would push out of the cache what is in use.
const MOST_BYTES: usize = 16 << 10;
/// The second level, as the first has little room to spare.
const LEVEL: i32 = 1;

/// Has the start of `items` brought into the cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T]) {
    let (start, bytes) = (items.as_ptr().cast::<u8>(), size_of_val(items).min(MOST_BYTES));
    let end = start.wrapping_add(bytes);
    let mut line = if bytes == 0 { end } else { start.map_addr(|at| at - at % LINE_BYTES) };
    while line < end {
        branches::prefetch_read_data::<_, LEVEL>(line);
        line = line.wrapping_add(LINE_BYTES);
    }
}

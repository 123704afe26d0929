//! Slice operations with no panic path.

/// Moves the bytes after the first `count` to the front. `copy_within` keeps a panic path when optimised for size.
pub(crate) fn drop_front(bytes: &mut [u8], count: usize) {
    let cells = core::cell::Cell::from_mut(bytes).as_slice_of_cells();
    cells.iter().zip(cells.get(count..).unwrap_or_default()).for_each(|(to, from)| to.set(from.get()));
}

/// As many whole characters as fit in `len` bytes.
pub(crate) fn prefix(text: &str, len: usize) -> &str {
    (0..=text.len().min(len)).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// Like the slice's own method, which has a panic path and takes much more code and stack.
pub(crate) fn rotate_left<T>(items: &mut [T], by: usize) {
    fn reverse<T>(mut items: &mut [T]) {
        while let [first, between @ .., last] = items {
            core::mem::swap(first, last);
            items = between;
        }
    }
    if let Some((front @ [_, ..], back @ [_, ..])) = items.split_at_mut_checked(by) {
        reverse(front);
        reverse(back);
        reverse(items);
    }
}

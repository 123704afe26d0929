//! Vectors that are indexed by a name or a GPU, and grow on demand.

/// The item at `index`, with default ones added to reach it.
pub(super) fn get_or_grow<T: Default>(items: &mut Vec<T>, index: impl Into<usize>) -> &mut T {
    let index = index.into();
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

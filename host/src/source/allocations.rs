//! Counts each thread's allocations, for all of this crate's unit tests.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller keeps to the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What `work` gives, having asserted that it allocated nothing.
pub(super) fn forbidden<T>(work: impl FnOnce() -> T) -> T {
    let before = COUNT.get();
    let result = work();
    assert_eq!(COUNT.get() - before, 0, "allocations");
    result
}

#[test]
#[should_panic = "allocations"]
fn an_allocation_is_noticed() {
    forbidden(|| std::hint::black_box(Box::new(1)));
}

//! What a process knows as a writer: its pid, and the rings that it writes to.
//!
//! No lock guards any of it, not even a `Once`: a mark must not wait, and a fork may come at any moment.

use std::io;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use super::ring::Ring;

/// Holds the addresses of a job's rings, with commas between. There are several if one recorder runs another.
pub(super) const VARIABLE: &str = "GPULSE_MARKS";

/// Zero until it is asked for, and again after a fork.
static PID: AtomicU32 = AtomicU32::new(0);
/// The newest link of a list that only grows. Null until the environment has been read.
static RINGS: AtomicPtr<RingNode> = AtomicPtr::new(ptr::null_mut());

/// One link of the list. It is never freed, since another thread may be writing to its ring.
#[derive(Debug)]
struct RingNode {
    /// `None` in the link that ends the list.
    ring: Option<Arc<Ring>>,
    /// The process that made the ring. Zero if it came from the environment.
    maker: u32,
    next: *mut RingNode,
}

#[inline]
pub(super) fn pid() -> u32 {
    match PID.load(Ordering::Relaxed) {
        0 => learn_pid(),
        pid => pid,
    }
}

#[cold]
fn learn_pid() -> u32 {
    extern "C" fn forget_pid() {
        PID.store(0, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, as a forked child may. To register it twice does no harm.
    unsafe { libc::pthread_atfork(None, None, Some(forget_pid)) };
    let pid = std::process::id();
    PID.store(pid, Ordering::Relaxed);
    pid
}

/// The rings that someone reads. A forked child inherits them.
#[inline]
pub(super) fn open_rings() -> impl Iterator<Item = &'static Ring> {
    nodes().filter_map(|node| node.ring.as_deref()).filter(|ring| ring.is_open())
}

/// A closed ring that this process writes to, for the caller alone to read.
///
/// One whose reader has gone is used again, so that a notebook may start a monitor any number of times.
pub(super) fn own_ring() -> io::Result<Arc<Ring>> {
    let is_ours = |node: &&RingNode| node.maker == pid();
    let spare = nodes().filter(is_ours).filter_map(|node| node.ring.as_ref()).find_map(|ring| {
        // The list holds one count. If two threads race for a ring, at most one of them sees only its own beside it.
        let claim = Arc::clone(ring);
        (Arc::strong_count(&claim) == 2).then_some(claim)
    });
    spare.map_or_else(add_ring, Ok)
}

fn add_ring() -> io::Result<Arc<Ring>> {
    let ring = Arc::new(Ring::create()?);
    let mut next = newest();
    loop {
        let node = link(Some(Arc::clone(&ring)), pid(), next);
        match RINGS.compare_exchange(next, node, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => return Ok(ring),
            Err(newer) => next = newer,
        }
    }
}

#[inline]
fn nodes() -> impl Iterator<Item = &'static RingNode> {
    // SAFETY: each pointer is null or comes from `link`, and a link is neither changed nor freed once published.
    let follow = |node: *mut RingNode| unsafe { node.as_ref() };
    std::iter::successors(follow(newest()), move |node| follow(node.next))
}

#[inline]
fn newest() -> *mut RingNode {
    let newest = RINGS.load(Ordering::Acquire);
    if newest.is_null() { read_environment() } else { newest }
}

/// Threads that race here each attach the rings, and all but one attachment lie unused.
#[cold]
fn read_environment() -> *mut RingNode {
    let addresses = std::env::var(VARIABLE).unwrap_or_default();
    let rings = addresses.split(',').filter_map(Ring::attach);
    let list = rings.fold(link(None, 0, ptr::null_mut()), |next, ring| link(Some(Arc::new(ring)), 0, next));
    RINGS.compare_exchange(ptr::null_mut(), list, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(list)
}

fn link(ring: Option<Arc<Ring>>, maker: u32, next: *mut RingNode) -> *mut RingNode {
    Box::into_raw(Box::new(RingNode { ring, maker, next }))
}

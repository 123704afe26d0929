//! The clients of a card's DRM device, followed through `/proc/PID/fdinfo`.

use gpulse_core::{Absence, Time};
use gpulse_parsers::amd::DrmClient;

use super::file_cache::FileCache;
use super::usage::UsageList;
use crate::source::amd::attribute::{Attribute, Folder, PAGE, short_path};
use crate::source::amd::sensors::FULL;

/// Libraries open every card to see what it is, which takes a few buffers. Up to this much, with no work, is not use.
const UNUSED_CLIENT_BYTES: u64 = 16 << 20;

/// The clients of one card. Each is followed through one descriptor, and counts for the first process seen to hold it.
pub(super) struct Clients {
    bus_id: String,
    list: Vec<Client>,
}

struct Client {
    id: u64,
    pid: u32,
    descriptor: u32,
    /// When the present window began, and the busy nanoseconds until then.
    window: Option<(Time, u64)>,
}

/// What holds for one read of all clients.
#[derive(Clone, Copy)]
pub(super) struct ReadContext<'a> {
    pub(super) procfs: &'a Folder,
    pub(super) now: Time,
    /// Whether to close the window over which busy time is measured.
    pub(super) wants_share: bool,
}

/// A card has as many clients as can be followed.
pub(super) struct Full;

/// Has the client behind a descriptor followed, if it is new and on one of these cards.
pub(super) fn register<'a>(
    procfs: &Folder,
    pid: u32,
    descriptor: u32,
    mut cards: impl Iterator<Item = &'a mut Clients>,
) -> Result<(), Full> {
    let mut buffer = [0; PAGE];
    let file = Attribute::open_in(procfs, short_path(format_args!("{pid}/fdinfo/{descriptor}")).as_str());
    let Some(client) = file.and_then(|file| file.read(&mut buffer)).ok().and_then(DrmClient::parse) else {
        return Ok(());
    };
    match cards.find(|card| card.bus_id == client.bus_id) {
        Some(card) => card.add(Client { id: client.id, pid, descriptor, window: None }),
        None => Ok(()),
    }
}

impl Clients {
    const CAPACITY: usize = 1024;

    pub(super) fn new(bus_id: &str) -> Self {
        Self { bus_id: bus_id.to_owned(), list: Vec::with_capacity(Self::CAPACITY) }
    }

    fn add(&mut self, client: Client) -> Result<(), Full> {
        if self.list.iter().any(|known| known.id == client.id) {
            return Ok(());
        }
        (self.list.len() < Self::CAPACITY).then(|| self.list.push(client)).ok_or(Full)
    }

    /// Adds each client to its process in `usages`. If its descriptor is gone, `closed` gets its pid instead.
    pub(super) fn read(
        &mut self,
        context: ReadContext<'_>,
        files: &mut FileCache,
        usages: &mut UsageList,
        mut closed: impl FnMut(u32),
    ) {
        let mut buffer = [0; PAGE];
        self.list.retain_mut(|client| {
            let Client { pid, descriptor, .. } = *client;
            let outcome = files.read(context.procfs, format_args!("{pid}/fdinfo/{descriptor}"), |file| {
                // The descriptor's number may have been used again.
                let is_same = |now: &DrmClient<'_>| now.id == client.id && now.bus_id == self.bus_id;
                let now = DrmClient::parse(file.read(&mut buffer)?).filter(is_same).ok_or(Absence::Gone)?;
                client.count(&now, context, usages);
                Ok(())
            });
            outcome.inspect_err(|_| closed(pid)).is_ok()
        });
    }
}

impl Client {
    fn count(&mut self, state: &DrmClient<'_>, context: ReadContext<'_>, usages: &mut UsageList) {
        let share = state.busy_ns.and_then(|busy_ns| self.busy_share(busy_ns, context));
        let held_bytes = state.vram_bytes.unwrap_or(0).saturating_add(state.gtt_bytes.unwrap_or(0));
        if state.busy_ns == Some(0) && held_bytes <= UNUSED_CLIENT_BYTES {
            return;
        }
        let Some(usage) = usages.entry(self.pid) else { return };
        if let Some(bytes) = state.vram_bytes {
            usage.drm.memory_bytes = Some(usage.drm.memory_bytes.unwrap_or(0).saturating_add_unsigned(bytes));
        }
        if let Some(share) = share {
            usage.drm.share = Some(usage.drm.share.unwrap_or(Ok(0)).map(|others| others + share));
        }
    }

    /// The share of the window that the client was busy for, if the window is to be closed.
    fn busy_share(&mut self, busy_ns: u64, context: ReadContext<'_>) -> Option<i64> {
        let (start, start_ns) = *self.window.get_or_insert((context.now, busy_ns));
        let window_ns = context.now.since(start) as f64 * 1000.0;
        if !context.wants_share || window_ns <= 0.0 {
            return None;
        }
        // The kernel allows the count to fall back for a while, and asks readers to hold on to the larger value.
        self.window = Some((context.now, busy_ns.max(start_ns)));
        Some(((busy_ns.saturating_sub(start_ns) as f64 / window_ns).min(1.0) * FULL as f64).round() as i64)
    }
}

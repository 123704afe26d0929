//! What each process uses of a card.
//!
//! The driver keeps two books: [`kfd`] for ROCm programs, and [`drm`] for graphics, Vulkan and video. A process may be
//! in both, with the same memory, so it is given the larger figure and never the sum.

mod drm;
mod kept;
mod kfd;
mod scout;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpulse_core::{Absence, Metric, MetricSet, Reading};

use self::drm::Clients;
use self::kept::KeptFiles;
use self::kfd::Kfd;
use self::scout::Scout;
use super::attribute::Folder;
use super::sensors::FULL;
use super::topology::Node;
use crate::source::{Output, Request};

/// The processes on all cards.
pub(super) struct Processes {
    sysfs: PathBuf,
    procfs: Option<Folder>,
    /// KFD gives the host's pids, which in a container are not those of `/proc`.
    has_own_pids: bool,
    scout: Scout,
    /// By slot.
    books: BTreeMap<usize, Books>,
    tally: Tally,
}

/// Where one card's processes are written down.
struct Books {
    clients: Clients,
    kfd: Option<Kfd>,
    files: KeptFiles,
}

impl Processes {
    pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::PROCESS_MEM_USED, Metric::PROCESS_SM_UTIL]);

    pub(super) fn new(sysfs: &Path, procfs: &Path) -> Self {
        const HOST_NAMESPACE: &str = "pid:[4026531836]";
        Self {
            sysfs: sysfs.to_owned(),
            procfs: Folder::open(procfs),
            has_own_pids: procfs.join("self/ns/pid").read_link().is_ok_and(|link| link != Path::new(HOST_NAMESPACE)),
            scout: Scout::new(procfs, "/dev/dri/"),
            books: BTreeMap::new(),
            tally: Tally::new(),
        }
    }

    pub(super) fn attach(&mut self, slot: usize, bus_id: &str, nodes: Vec<Node>) {
        let books =
            Books { clients: Clients::new(bus_id), kfd: Kfd::open(&self.sysfs, nodes), files: KeptFiles::new() };
        self.books.insert(slot, books);
    }

    pub(super) fn read(&mut self, request: &Request, awake: Result<(), Absence>, out: &mut Output<'_>) {
        self.find_clients(request, out);
        self.take_tally(request, awake);
        for usage in &self.tally.usages {
            if request.polled.contains(Metric::PROCESS_MEM_USED) {
                out.process(usage.pid, "", Metric::PROCESS_MEM_USED, usage.memory_bytes());
            }
            if request.polled.contains(Metric::PROCESS_SM_UTIL)
                && let Some(share) = usage.busy_share()
            {
                out.process(usage.pid, "", Metric::PROCESS_SM_UTIL, share);
            }
        }
        out.dropped(self.tally.dropped);
        out.end_of_processes();
    }

    /// One search serves all cards.
    fn find_clients(&mut self, request: &Request, out: &mut Output<'_>) {
        let Some(procfs) = &self.procfs else { return };
        self.scout.search(procfs, request.clock.time, |pid, descriptor| {
            let cards = self.books.values_mut().map(|books| &mut books.clients);
            out.dropped(drm::enrol(procfs, pid, descriptor, cards).is_err().into());
        });
    }

    fn take_tally(&mut self, request: &Request, awake: Result<(), Absence>) {
        self.tally.clear();
        let Some(Books { clients, kfd, files }) = self.books.get_mut(&request.slot) else { return };
        let wants_share = request.polled.contains(Metric::PROCESS_SM_UTIL);
        if let Some(procfs) = &self.procfs {
            let pass = drm::Pass { procfs, now: request.clock.time, wants_share };
            // A client may live on in a duplicate of the descriptor that was closed.
            clients.read(pass, files, &mut self.tally, |pid| self.scout.watch(pid));
        }
        if let Some(kfd) = kfd {
            if !self.has_own_pids || self.tally.usages.is_empty() {
                // Occupancy is read from the card's registers.
                let may_ask_card = awake.and(if wants_share { Ok(()) } else { Err(Absence::NotAvailable) });
                kfd.read(files, may_ask_card, &mut self.tally);
            } else if kfd.is_in_use(files) {
                // KFD's pids cannot be matched with those found, and to list both would count processes twice.
                self.tally.usages.iter_mut().for_each(|usage| usage.kfd.share = Some(Err(Absence::Unattributable)));
            }
        }
        files.close_unused();
    }
}

/// What one of the driver's books says of a process.
#[derive(Clone, Copy, Debug, Default)]
struct Figures {
    memory_bytes: Option<i64>,
    /// How busy it kept the card; `None` if this book has nothing to say yet.
    share: Option<Reading>,
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    pid: u32,
    drm: Figures,
    kfd: Figures,
}

impl Usage {
    fn memory_bytes(&self) -> Reading {
        self.drm.memory_bytes.max(self.kfd.memory_bytes).ok_or(Absence::NotAvailable)
    }

    fn busy_share(&self) -> Option<Reading> {
        let share = match (self.drm.share, self.kfd.share) {
            (Some(Ok(drm)), Some(Ok(kfd))) => Ok(drm.max(kfd)),
            (Some(Ok(drm)), Some(Err(_))) if drm > 0 => Ok(drm),
            // ROCm's work adds no engine time, so a 0 from DRM does not mean that the process was idle.
            (drm, kfd) => kfd.or(drm)?,
        };
        Some(share.map(|share| share.min(FULL)))
    }
}

/// The processes that one read finds, in order of pid.
struct Tally {
    usages: Vec<Usage>,
    dropped: u64,
}

impl Tally {
    const CAPACITY: usize = 2048;

    fn new() -> Self {
        Self { usages: Vec::with_capacity(Self::CAPACITY), dropped: 0 }
    }

    fn clear(&mut self) {
        self.usages.clear();
        self.dropped = 0;
    }

    fn contains(&self, pid: u32) -> bool {
        self.usages.binary_search_by_key(&pid, |usage| usage.pid).is_ok()
    }

    fn entry(&mut self, pid: u32) -> Option<&mut Usage> {
        let place = match self.usages.binary_search_by_key(&pid, |usage| usage.pid) {
            Ok(place) => place,
            Err(_) if self.usages.len() == Self::CAPACITY => {
                self.dropped += 1;
                return None;
            }
            Err(place) => {
                self.usages.insert(place, Usage { pid, drm: Figures::default(), kfd: Figures::default() });
                place
            }
        };
        self.usages.get_mut(place)
    }
}

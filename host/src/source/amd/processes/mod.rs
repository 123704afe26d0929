//! What each process uses of a card.
//!
//! The driver accounts for processes in two places: [`kfd`] for ROCm programs, and [`drm`] for graphics, Vulkan and
//! video. A process may be in both, with the same memory, so it is given the larger figure and never the sum.

mod drm;
mod file_cache;
mod kfd;
mod scanner;
mod usage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpulse_core::{Absence, Metric, MetricSet};

use self::drm::Clients;
use self::file_cache::FileCache;
use self::kfd::Kfd;
use self::scanner::FdScanner;
use self::usage::UsageList;
use super::attribute::Folder;
use super::topology::Node;
use crate::source::{Output, Request};

/// The processes on all cards.
pub(super) struct Processes {
    sysfs: PathBuf,
    procfs: Option<Folder>,
    /// KFD gives the host's pids, which in a container are not those of `/proc`.
    has_own_pids: bool,
    scanner: FdScanner,
    /// By slot.
    cards: BTreeMap<usize, CardProcesses>,
    usages: UsageList,
}

/// Where one card's processes are found.
struct CardProcesses {
    clients: Clients,
    kfd: Option<Kfd>,
    files: FileCache,
}

impl Processes {
    pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::PROCESS_MEM_USED, Metric::PROCESS_SM_UTIL]);

    pub(super) fn new(sysfs: &Path, procfs: &Path) -> Self {
        const HOST_NAMESPACE: &str = "pid:[4026531836]";
        Self {
            sysfs: sysfs.to_owned(),
            procfs: Folder::open(procfs),
            has_own_pids: procfs.join("self/ns/pid").read_link().is_ok_and(|link| link != Path::new(HOST_NAMESPACE)),
            scanner: FdScanner::new(procfs, "/dev/dri/"),
            cards: BTreeMap::new(),
            usages: UsageList::new(),
        }
    }

    pub(super) fn attach(&mut self, slot: usize, bus_id: &str, nodes: Vec<Node>) {
        let card = CardProcesses {
            clients: Clients::new(bus_id),
            kfd: Kfd::open(&self.sysfs, nodes),
            files: FileCache::new(),
        };
        self.cards.insert(slot, card);
    }

    pub(super) fn read(&mut self, request: &Request, awake: Result<(), Absence>, out: &mut Output<'_>) {
        self.find_clients(request, out);
        self.collect_usages(request, awake);
        for usage in &self.usages.entries {
            if request.polled.contains(Metric::PROCESS_MEM_USED) {
                out.process(usage.pid, "", Metric::PROCESS_MEM_USED, usage.memory_bytes());
            }
            if request.polled.contains(Metric::PROCESS_SM_UTIL)
                && let Some(share) = usage.busy_share()
            {
                out.process(usage.pid, "", Metric::PROCESS_SM_UTIL, share);
            }
        }
        out.dropped(self.usages.dropped);
        out.end_of_processes();
    }

    /// One search serves all cards.
    fn find_clients(&mut self, request: &Request, out: &mut Output<'_>) {
        let Some(procfs) = &self.procfs else { return };
        self.scanner.search(procfs, request.clock.time, |pid, descriptor| {
            let cards = self.cards.values_mut().map(|card| &mut card.clients);
            out.dropped(drm::register(procfs, pid, descriptor, cards).is_err().into());
        });
    }

    fn collect_usages(&mut self, request: &Request, awake: Result<(), Absence>) {
        self.usages.clear();
        let Some(CardProcesses { clients, kfd, files }) = self.cards.get_mut(&request.slot) else { return };
        let wants_share = request.polled.contains(Metric::PROCESS_SM_UTIL);
        if let Some(procfs) = &self.procfs {
            let context = drm::ReadContext { procfs, now: request.clock.time, wants_share };
            // A client may live on in a duplicate of the descriptor that was closed.
            clients.read(context, files, &mut self.usages, |pid| self.scanner.watch(pid));
        }
        if let Some(kfd) = kfd {
            if !self.has_own_pids || self.usages.entries.is_empty() {
                // Occupancy is read from the card's registers.
                let may_ask_card = awake.and(if wants_share { Ok(()) } else { Err(Absence::NotAvailable) });
                kfd.read(files, may_ask_card, &mut self.usages);
            } else if kfd.is_in_use(files) {
                // KFD's pids cannot be matched with those found, and to list both would count processes twice.
                self.usages.entries.iter_mut().for_each(|usage| usage.kfd.share = Some(Err(Absence::Unattributable)));
            }
        }
        files.close_unused();
    }
}

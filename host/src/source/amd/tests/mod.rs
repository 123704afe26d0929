//! The source as a whole, on synthetic `/sys` and `/proc` trees and a scripted clock.

mod cards;
mod processes;

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use gpulse_core::{Absence, Clock, Metric, MetricSet, Reading, Record, SECOND, Sample, Time};
use tempfile::TempDir;

use super::Amd;
use crate::source::{Deferral, Lost, Output, OutputState, Request, Source};

const BUS_ID: &str = "0000:03:00.0";

struct Machine(TempDir);

impl Machine {
    /// It has `card1`, a consumer card with no sensors yet.
    fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        machine.add_card(1, BUS_ID, "73BF");
        machine.write("proc/loadavg", "0.00 0.00 0.00 1/90 1\n");
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        symlink(target, self.path(name)).unwrap();
    }

    fn remove(&self, folder: &str) {
        std::fs::remove_dir_all(self.path(folder)).unwrap();
    }

    fn add_card(&self, number: u32, bus_id: &str, chip: &str) {
        let uevent = format!("DRIVER=amdgpu\nPCI_ID=1002:{chip}\nPCI_SLOT_NAME={bus_id}\n");
        self.write(&format!("sys/class/drm/card{number}/device/uevent"), uevent);
    }

    /// Writes files of `card1`.
    fn set(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            self.write(&format!("sys/class/drm/card1/device/{name}"), format!("{text}\n"));
        }
    }

    fn add_node(&self, number: u32, gpu_id: u32, location: u32) {
        let node = format!("sys/class/kfd/kfd/topology/nodes/{number}");
        self.write(&format!("{node}/gpu_id"), format!("{gpu_id}\n"));
        self.write(
            &format!("{node}/properties"),
            format!("simd_count 160\nsimd_per_cu 4\nlocation_id {location}\ndomain 0\n"),
        );
    }

    fn open(&self) -> Amd {
        Amd::open(&self.path("sys"), &self.path("proc")).unwrap()
    }

    fn attach(&self) -> Session {
        let mut source = self.open();
        source.attach(0).unwrap();
        Session { source, state: OutputState::new(), now: Time::ZERO }
    }
}

/// Reads slot 0, a second later each time. No read may allocate.
struct Session {
    source: Amd,
    state: OutputState,
    now: Time,
}

impl Session {
    fn probe(&mut self, metric: Metric) -> Result<(), Absence> {
        self.source.probe(0, None, metric).map(drop)
    }

    fn samples(&mut self, polled: MetricSet) -> Result<Vec<Sample>, Lost> {
        self.now = self.now.plus(SECOND);
        let clock = Clock { time: self.now, unix_us: 0 };
        let request = Request {
            slot: 0,
            deferral: Deferral::Never,
            partition: None,
            clock,
            polled,
            drained: MetricSet::EMPTY,
            since: Time::ZERO,
        };
        let mut samples = Vec::with_capacity(256);
        let mut sink = |record: Record<'_>| {
            if let Record::Sample(sample) = record {
                samples.push(sample);
            }
        };
        crate::source::allocations::forbidden(|| {
            self.source.read(&request, &mut Output::new(&mut sink, &mut self.state, 0, self.now))
        })?;
        Ok(samples)
    }

    fn value(&mut self, metric: Metric) -> Option<Reading> {
        self.samples(MetricSet::of(&[metric])).unwrap().first().map(|sample| sample.value)
    }

    fn by_pid(&mut self, metric: Metric) -> Vec<(u32, Reading)> {
        let samples = self.samples(MetricSet::of(&[metric])).unwrap().into_iter();
        samples
            .filter(|sample| sample.series.metric == metric)
            .map(|sample| (sample.series.pid.unwrap(), sample.value))
            .collect()
    }
}

/// The names of the files in `folders` that are opened, and of those that are read, during `work`.
fn opened_and_read(folders: &[PathBuf], work: impl FnOnce()) -> [Vec<String>; 2] {
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    let watcher = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
    for folder in folders {
        inotify::add_watch(&watcher, folder, WatchFlags::OPEN | WatchFlags::ACCESS).unwrap();
    }
    work();
    let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
    let mut events = inotify::Reader::new(&watcher, &mut buffer);
    let mut names = [Vec::new(), Vec::new()];
    while let Ok(event) = events.next() {
        let name = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR));
        let list = &mut names[usize::from(event.events().contains(ReadFlags::ACCESS))];
        list.extend(name.map(|name| name.to_string_lossy().into_owned()));
    }
    names
}

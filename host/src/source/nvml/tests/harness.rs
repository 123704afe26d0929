//! A source on its own copy of the fake NVML, so that tests can run side by side.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gpulse_core::{Absence, Clock, EventKind, Metric, MetricSet, Reading, Record, SECOND, Sample, Time};
use libloading::Library;
use tempfile::TempDir;

use crate::source::nvml::{Nvml, Session};
use crate::source::{Deferral, GpuIdentity, Lost, Output, OutputState, ReadMode, Request, Source, Unavailable};

/// When every test starts.
pub(super) const START: Time = Time::from_us(5000 * SECOND);

static FAKE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let built = Command::new(env!("CARGO")).args(["build", "--quiet", "-p", "gpulse-fake-nvml"]).status();
    assert!(built.unwrap().success());
    let test = std::env::current_exe().unwrap();
    std::fs::read(test.ancestors().nth(3).unwrap().join("debug/libgpulse_fake_nvml.so")).unwrap()
});

/// A copy of the fake, loaded.
pub(super) struct Fake {
    pub(super) path: PathBuf,
    library: std::mem::ManuallyDrop<Library>,
    folder: TempDir,
    pub(super) clock: Clock,
}

impl Fake {
    /// Puts it in `subfolder`, without the symbols whose names hold one of `missing`.
    pub(super) fn new(script: &str, subfolder: &str, missing: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(subfolder).join("libnvidia-ml.so.1");
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, without_symbols(missing)).unwrap();
        // SAFETY: it has no initialisers.
        let library = std::mem::ManuallyDrop::new(unsafe { Library::new(&path) }.unwrap());
        let mut fake = Self { path, library, folder, clock: Clock { time: START, unix_us: 1_800_000_000 * SECOND } };
        let script = CString::new(script.replace("LOG", fake.log().to_str().unwrap())).unwrap();
        // SAFETY: that is its type, and `script` is a C string.
        unsafe {
            fake.library.get::<unsafe extern "C" fn(*const c_char)>("fake_nvml_script").unwrap()(script.as_ptr())
        };
        fake.shift(0, 0);
        fake
    }

    pub(super) fn open(&self) -> Result<Nvml, Unavailable> {
        Nvml::new(Session::start(&self.path)?)
    }

    /// Moves each clock on by its own amount.
    pub(super) fn shift(&mut self, monotonic_us: i64, unix_us: i64) {
        self.clock = Clock { time: self.clock.time.plus(monotonic_us), unix_us: self.clock.unix_us + unix_us };
        // SAFETY: that is its type.
        let set = unsafe { self.library.get::<extern "C" fn(i64, i64)>("fake_nvml_set_clock") }.unwrap();
        set(self.clock.time.as_us(), self.clock.unix_us);
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }
}

/// The fake's file, with names spoilt in its table of dynamic symbols.
fn without_symbols(missing: &[&str]) -> Vec<u8> {
    const HEADERS_BYTES: usize = 32 * 1024;
    let mut file = FAKE.clone();
    for name in file[..HEADERS_BYTES].split_mut(|&byte| byte == 0).filter(|name| name.starts_with(b"nvml")) {
        if missing.iter().any(|part| String::from_utf8_lossy(name).contains(part)) {
            name[0] = b'X';
        }
    }
    file
}

/// What one read gave.
#[derive(Debug, Default)]
pub(super) struct Read {
    pub(super) samples: Vec<Sample>,
    pub(super) events: Vec<EventKind>,
    pub(super) dropped: u64,
    pub(super) is_lost: bool,
}

pub(super) struct Harness {
    pub(super) nvml: Nvml,
    pub(super) fake: Fake,
    /// What the methods below are about.
    pub(super) slot: usize,
    pub(super) partition: Option<usize>,
    pub(super) deferral: Deferral,
    state: HashMap<(usize, Option<usize>), OutputState>,
}

impl Harness {
    /// `LOG` in the script stands for the file that [`calls`](Self::calls) reads.
    pub(super) fn new(script: &str) -> Self {
        Self::without(script, &[])
    }

    pub(super) fn without(script: &str, missing: &[&str]) -> Self {
        let fake = Fake::new(script, "lib", missing);
        Self {
            nvml: fake.open().unwrap(),
            fake,
            slot: 0,
            partition: None,
            deferral: Deferral::Never,
            state: HashMap::new(),
        }
    }

    pub(super) fn attached(script: &str) -> Self {
        let mut harness = Self::new(script);
        harness.attach(0).unwrap();
        harness
    }

    pub(super) fn attach(&mut self, slot: usize) -> Result<GpuIdentity, Absence> {
        self.slot = slot;
        self.nvml.attach(slot)
    }

    pub(super) fn wait(&mut self, us: i64) {
        self.fake.shift(us, us);
    }

    pub(super) fn probe(&mut self, metric: Metric) -> Result<ReadMode, Absence> {
        self.nvml.probe(self.slot, self.partition, metric)
    }

    pub(super) fn read(&mut self, polled: MetricSet, drained: MetricSet) -> Read {
        let Self { slot, partition, .. } = *self;
        let request =
            Request { slot, partition, clock: self.fake.clock, polled, drained, since: START, deferral: self.deferral };
        let mut read = Read::default();
        let mut sink = |record: Record<'_>| match record {
            Record::Sample(sample) => read.samples.push(sample),
            Record::Event(event) => read.events.push(event.kind),
            Record::Loss(loss) => read.dropped += loss.count,
            _ => {}
        };
        let state = self.state.entry((slot, partition)).or_insert_with(OutputState::new);
        let outcome = self.nvml.read(&request, &mut Output::new(&mut sink, state, 0, request.clock.time));
        Read { is_lost: outcome == Err(Lost), ..read }
    }

    pub(super) fn poll(&mut self, metric: Metric) -> Read {
        self.read(MetricSet::of(&[metric]), MetricSet::EMPTY)
    }

    pub(super) fn drain(&mut self, metric: Metric) -> Read {
        self.read(MetricSet::EMPTY, MetricSet::of(&[metric]))
    }

    /// Probes a metric of the GPU and polls it.
    #[track_caller]
    pub(super) fn value(&mut self, metric: Metric) -> Reading {
        self.probe(metric)?;
        let [sample] = self.poll(metric).samples[..] else { panic!("not one sample of {metric}") };
        sample.value
    }

    /// Probes a metric of processes and polls it.
    pub(super) fn by_process(&mut self, metric: Metric) -> Vec<(Option<u32>, Reading)> {
        self.probe(metric).unwrap();
        let samples = self.poll(metric).samples.into_iter().filter(|sample| sample.series.metric == metric);
        samples.map(|sample| (sample.series.pid, sample.value)).collect()
    }

    /// The calls made since this was last asked.
    pub(super) fn calls(&mut self) -> Vec<String> {
        let log: &Path = &self.fake.log();
        let calls = std::fs::read_to_string(log).unwrap().lines().map(String::from).collect();
        std::fs::write(log, "").unwrap();
        calls
    }
}

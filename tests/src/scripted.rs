use gpulse::{Config, Sampler, SourceKind};
use gpulse_core::{Clock, SECOND, Sink, Time};
use libloading::Library;

const START_US: i64 = 1000 * SECOND;
const UNIX_OFFSET_US: i64 = 1_800_000_000 * SECOND;

/// A sampler on the fake NVML, both on a clock that jumps to the next tick. The fake must be on the library path.
#[derive(Debug)]
pub struct Scripted {
    /// The sampler.
    pub sampler: Sampler,
    now_us: extern "C" fn() -> i64,
    set_fake_clock: extern "C" fn(i64, i64),
}

impl Scripted {
    /// Opens NVML as `config` says.
    pub fn open(mut config: Config) -> Self {
        // SAFETY: the fake has no initialisers, the functions have these types, and the library is never unloaded.
        let (set_fake_clock, now_us) = unsafe {
            let fake = Box::leak(Box::new(Library::new("libnvidia-ml.so.1").expect("the fake is on the path")));
            let set = *fake.get::<extern "C" fn(i64, i64)>("fake_nvml_set_clock").expect("it is the fake");
            (set, *fake.get::<extern "C" fn() -> i64>("fake_nvml_monotonic_us").expect("it is the fake"))
        };
        set_fake_clock(START_US, START_US + UNIX_OFFSET_US);
        let clock = move || {
            let now_us = now_us();
            Clock { time: Time::from_us(now_us), unix_us: now_us + UNIX_OFFSET_US }
        };
        config.source = SourceKind::Nvml;
        Self { sampler: Sampler::with_clock(&config, clock).expect("the fake opens"), now_us, set_fake_clock }
    }

    /// The time on the clock, which the fake's slow calls move on too.
    pub fn now(&self) -> Time {
        Time::from_us((self.now_us)())
    }

    /// Moves the clock on, with no poll meanwhile.
    pub fn skip(&mut self, duration_us: i64) {
        let now_us = (self.now_us)() + duration_us;
        (self.set_fake_clock)(now_us, now_us + UNIX_OFFSET_US);
    }

    /// Polls at each tick from now until just before the time is up, and returns how often.
    pub fn run(&mut self, duration_us: i64, sink: &mut impl Sink) -> u64 {
        let (end, mut polls) = (self.now().plus(duration_us), 0);
        while self.now() < end {
            let next = self.sampler.poll(sink);
            self.skip(next.min(end).since(self.now()).max(1));
            polls += 1;
        }
        polls
    }
}

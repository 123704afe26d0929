//! All that the fake remembers from one call to the next.

use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::clock::Clock;
use crate::script::{Key, Scene, Script};

pub(crate) const MAX_GPUS: usize = 16;

pub(crate) struct Machine {
    pub(crate) script: Script,
    pub(crate) clock: Clock,
    /// Inits that have had no shutdown.
    pub(crate) clients: u32,
    /// How often the library has been started from cold. A handle is good for one such session.
    pub(crate) session: usize,
    pub(crate) gpus: [Gpu; MAX_GPUS],
    /// The GPUs that are registered with each event set.
    pub(crate) event_sets: Vec<Vec<usize>>,
    /// The GPU and the time of each GPM sample, once it has been taken.
    pub(crate) gpm_samples: Vec<Option<(usize, i64)>>,
}

#[derive(Default)]
pub(crate) struct Gpu {
    /// The `reload` setting when this session began.
    pub(crate) load: usize,
    /// The rules whose Xid has been raised, or had been before anyone listened.
    pub(crate) raised: Vec<usize>,
    /// The number of MIG instances that a listener last heard of.
    pub(crate) instances: usize,
    meter: Meter,
}

/// The integral of the scripted power.
#[derive(Default)]
struct Meter {
    until_us: i64,
    joules: f64,
    life: usize,
}

pub(crate) fn lock() -> MutexGuard<'static, Machine> {
    static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(|| {
        let text = std::env::var("FAKE_NVML").unwrap_or_default();
        let mut machine = Machine {
            script: Script::default(),
            clock: Clock::new(&format!("FAKE_NVML={text}")),
            clients: 0,
            session: 0,
            gpus: Default::default(),
            event_sets: Vec::new(),
            gpm_samples: Vec::new(),
        };
        machine.play(&text);
        Mutex::new(machine)
    });
    MACHINE.lock().expect("a panic in a C function aborts")
}

impl Machine {
    pub(crate) fn play(&mut self, text: &str) {
        self.script = Script::parse(text).unwrap_or_else(|error| panic!("FAKE_NVML: {error}"));
    }

    /// A number that changes whenever a GPU is reset or its driver reloaded.
    pub(crate) fn life(&self, scene: Scene) -> usize {
        [Key::Reset, Key::Reload].iter().filter_map(|&key| self.script.get(key, scene)).sum::<f64>() as usize
    }

    /// What a GPU's energy counter shows at a time, which is no earlier than the last one asked about.
    pub(crate) fn energy_j(&mut self, gpu: usize, time_us: i64) -> Option<f64> {
        let at = |time_us| Scene { gpu: Some(gpu), time_us, call: "" };
        let mut meter = std::mem::take(&mut self.gpus[gpu].meter);
        while meter.until_us < time_us {
            let scene = at(meter.until_us);
            if meter.life != self.life(scene) {
                (meter.joules, meter.life) = (0.0, self.life(scene));
            }
            let watts = self.script.get(Key::ModulePower, scene).or(self.script.get(Key::Power, scene));
            let end_us = self.script.next_change_us(meter.until_us).min(time_us);
            let gain = self.script.get(Key::CounterGain, scene).unwrap_or(1.0);
            meter.joules += gain * watts.unwrap_or(0.0) * (end_us - meter.until_us) as f64 / 1e6;
            meter.until_us = end_us;
        }
        let first_j = self.script.get(Key::Energy, at(time_us)).map(|j| if meter.life == 0 { j } else { 0.0 });
        let joules = meter.joules;
        self.gpus[gpu].meter = meter;
        Some(first_j? + joules)
    }
}

//! What every exported function goes through: the scripted failures, the checks on its handle, and C's pointers.

use std::ffi::c_char;
use std::io::Write;
use std::sync::MutexGuard;
use std::time::Duration;

use crate::abi::{self, Code, Handle};
use crate::machine::{self, Machine};
use crate::script::{Key, Scene};

/// Defines exported functions. Each body starts from [`Call::begin`] or [`Call::about`], and may use `?`.
macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(about $handle:ident)? |$call:pat_param| $body:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $crate::abi::Code {
            let answer = |$call: $crate::call::Call| -> Result<(), $crate::abi::Code> { $body };
            let call = $crate::call::exports!(@begin stringify!($name) $(, $handle)?);
            call.and_then(answer).err().unwrap_or($crate::abi::SUCCESS)
        }
    )+};
    (@begin $name:expr) => { $crate::call::Call::begin($name, None) };
    (@begin $name:expr, $handle:ident) => { $crate::call::Call::about($name, $handle) };
}
pub(crate) use exports;

/// A pointer from the caller, who promises what NVML's header asks: it is null, or leads to as much as it says.
#[repr(transparent)]
pub(crate) struct Out<T>(pub(crate) *mut T);

impl<T> Out<T> {
    pub(crate) fn get(&self) -> Result<T, Code> {
        // SAFETY: the caller's promise.
        (!self.0.is_null()).then(|| unsafe { self.0.read() }).ok_or(abi::INVALID_ARGUMENT)
    }

    pub(crate) fn set(&self, value: T) -> Result<(), Code> {
        // SAFETY: the caller's promise.
        (!self.0.is_null()).then(|| unsafe { self.0.write(value) }).ok_or(abi::INVALID_ARGUMENT)
    }

    /// An entry of the array that this leads to.
    pub(crate) fn at(&self, index: usize) -> Self {
        Self(if self.0.is_null() { self.0 } else { self.0.wrapping_add(index) })
    }

    /// Fills an array whose capacity is in `count`, or says there what it would take.
    pub(crate) fn fill(&self, count: &Out<u32>, entries: impl ExactSizeIterator<Item = T>) -> Result<(), Code> {
        let capacity = if self.0.is_null() { 0 } else { count.get()? as usize };
        count.set(entries.len() as u32)?;
        if entries.len() > capacity {
            return Err(abi::INSUFFICIENT_SIZE);
        }
        entries.enumerate().try_for_each(|(index, entry)| self.at(index).set(entry))
    }
}

impl Out<c_char> {
    /// Writes text as Latin-1, so that a script can give a name that is not UTF-8.
    pub(crate) fn set_text(&self, capacity: u32, text: &str) -> Result<(), Code> {
        if text.chars().count() >= capacity as usize {
            return Err(abi::INSUFFICIENT_SIZE);
        }
        text.chars().chain(['\0']).enumerate().try_for_each(|(index, letter)| self.at(index).set(letter as c_char))
    }
}

/// A call in progress.
pub(crate) struct Call {
    pub(crate) machine: MutexGuard<'static, Machine>,
    pub(crate) scene: Scene,
    /// The MIG instance that it is about.
    pub(crate) instance: Option<usize>,
}

impl Call {
    /// Plays whatever failure the script has for this call.
    pub(crate) fn begin(name: &'static str, gpu: Option<usize>) -> Result<Self, Code> {
        let mut call = Self::now(name, gpu);
        call.log();
        if call.is(Key::Delay) {
            let delay = Duration::from_micros(call.count(Key::Delay) as u64);
            let has_passed = call.machine.clock.skip(delay);
            call = call.after(if has_passed { Duration::ZERO } else { delay });
        }
        while call.text("fault") == Some("hang") {
            call = call.after(Duration::from_millis(50));
        }
        match (call.text("fault"), call.count(Key::Error) as Code) {
            (Some("crash"), _) => segfault(),
            (Some(_), _) => Err(abi::GPU_IS_LOST),
            (None, abi::SUCCESS) if call.machine.clients == 0 && !name.contains("Init") => Err(abi::UNINITIALIZED),
            (None, abi::SUCCESS) if gpu.is_some_and(|gpu| call.machine.gpus[gpu].load != call.count(Key::Reload)) => {
                Err(abi::UNKNOWN)
            }
            (None, abi::SUCCESS) => Ok(call),
            (None, code) => Err(code),
        }
    }

    /// Begins a call that takes a handle.
    pub(crate) fn about(name: &'static str, handle: Handle) -> Result<Self, Code> {
        let [gpu, instance, ..] = handle.0.to_le_bytes().map(usize::from);
        let gpu = gpu.checked_sub(1).filter(|&gpu| gpu < machine::MAX_GPUS).ok_or(abi::INVALID_ARGUMENT)?;
        let mut call = Self::begin(name, Some(gpu))?;
        call.instance = instance.checked_sub(1);
        if call.handle(call.instance) == handle { Ok(call) } else { Err(abi::INVALID_ARGUMENT) }
    }

    /// Goes on with a call that has turned out to be about a GPU.
    pub(crate) fn narrow(self, gpu: usize) -> Result<Self, Code> {
        let name = self.scene.call;
        drop(self);
        Self::begin(name, Some(gpu))
    }

    fn now(call: &'static str, gpu: Option<usize>) -> Self {
        let mut machine = machine::lock();
        let Machine { script, clock, .. } = &mut *machine;
        clock.tick();
        script.look_at_files(clock);
        Self { scene: Scene { gpu, time_us: machine.clock.now_us(), call }, machine, instance: None }
    }

    /// Sleeps, without keeping other threads out.
    fn after(self, pause: Duration) -> Self {
        let Scene { call, gpu, .. } = self.scene;
        drop(self);
        std::thread::sleep(pause);
        Self::now(call, gpu)
    }

    fn log(&self) {
        if let Some(path) = self.text("log") {
            let mut log = std::fs::File::options().append(true).create(true).open(path).expect("the log opens");
            log.write_all(format!("{}\n", self.scene.call).as_bytes()).expect("the log is written");
        }
    }

    /// The handle of this GPU or of an instance. It holds all that makes it stale by changing.
    pub(crate) fn handle(&self, instance: Option<usize>) -> Handle {
        let layout = instance.map_or(0, |_| self.count(Key::Mig));
        let parts = [self.machine.session, layout, self.machine.life(self.scene), instance.map_or(0, |n| n + 1)];
        Handle(parts.iter().fold(0, |bits, part| bits << 8 | part & 0xff) << 8 | (self.gpu() + 1))
    }

    pub(crate) fn gpu(&self) -> usize {
        self.scene.gpu.expect("the call is about a GPU")
    }

    /// A setting as it was at some time.
    pub(crate) fn setting_at(&self, key: Key, time_us: i64) -> Result<f64, Code> {
        self.machine.script.get(key, Scene { time_us, ..self.scene }).ok_or(abi::NOT_SUPPORTED)
    }

    pub(crate) fn setting(&self, key: Key) -> Result<f64, Code> {
        self.setting_at(key, self.scene.time_us)
    }

    pub(crate) fn count(&self, key: Key) -> usize {
        self.setting(key).unwrap_or(0.0) as usize
    }

    pub(crate) fn is(&self, key: Key) -> bool {
        self.count(key) != 0
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.machine.script.text(key, self.scene)
    }

    /// Refuses what only a whole GPU has.
    pub(crate) fn whole(&self) -> Result<&Self, Code> {
        if self.instance.is_some() { Err(abi::INVALID_ARGUMENT) } else { Ok(self) }
    }

    /// Refuses what no GPU has while MIG is on.
    pub(crate) fn undivided(&self) -> Result<&Self, Code> {
        if self.whole()?.is(Key::Mig) { Err(abi::NOT_SUPPORTED) } else { Ok(self) }
    }

    /// The timestamp that the driver gives an instant of the script.
    pub(crate) fn stamp(&self, time_us: i64) -> u64 {
        let clock = &self.machine.clock;
        match self.text("stamps") {
            Some("boot") => clock.monotonic_us(time_us) as u64,
            Some("fixed") => clock.unix_then_us(time_us) as u64,
            _ => clock.unix_us(time_us) as u64,
        }
    }
}

fn segfault() -> ! {
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).expect("no core file");
    // SAFETY: none is meant. The first page is never mapped, so this raises SIGSEGV as a driver's bug would.
    unsafe { std::ptr::without_provenance_mut::<u64>(8).write_volatile(0) };
    unreachable!("the write faults")
}

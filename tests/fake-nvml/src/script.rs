//! The script: parsing it, and finding what it says of one GPU at one time. The crate's page gives the syntax.

use std::path::PathBuf;

use crate::clock::Clock;

const MIB: f64 = 1024.0 * 1024.0;
/// What `none` is held as.
const NONE: f64 = f64::NAN;

macro_rules! keys {
    ($($key:ident $word:literal $default:expr,)+) => {
        /// A numeric setting.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Key { $($key,)+ }

        const KEYS: &[(&str, f64)] = &[$(($word, $default),)+];
    };
}

keys! {
    Gpus "gpus" 1.0, Reversed "reversed" 0.0, Stub "stub" 0.0,
    Util "util" 0.0, MemUtil "mem_util" 0.0, EncUtil "enc_util" 0.0, DecUtil "dec_util" 0.0,
    Power "power" 70.0, Noise "noise" 0.0, PowerLimit "power_limit" 700.0, ModulePower "module_power" NONE,
    Energy "energy" 1000.0, Mem "mem" 0.0, MemTotal "mem_total" 81559.0 * MIB,
    Temperature "temperature" 35.0, MemTemperature "mem_temperature" 40.0, Fan "fan" NONE,
    SmClock "sm_clock" 1980.0, MemClock "mem_clock" 2619.0, Pstate "pstate" 0.0, Throttle "throttle" 0.0,
    EccCorrected "ecc_corrected" 0.0, EccUncorrected "ecc_uncorrected" 0.0,
    Gpm "gpm" 1.0, SmActivity "sm_activity" 0.0, SmOccupancy "sm_occupancy" 0.0,
    TensorActivity "tensor_activity" 0.0, DramActivity "dram_activity" 0.0,
    PcieTx "pcie_tx" 0.0, PcieRx "pcie_rx" 0.0, NvlinkTx "nvlink_tx" 0.0, NvlinkRx "nvlink_rx" 0.0,
    Buffers "buffers" 1.0, SlowBuffer "slow_buffer" 0.0, Serial "serial" 0.0, Mig "mig" 0.0, Xid "xid" NONE,
    Graphics "graphics" 0.0, Instance "instance" 0.0,
    Error "error" 0.0, Delay "delay" 0.0, Reset "reset" 0.0, Reload "reload" 0.0,
    HostPids "host_pids" 0.0, Garbage "garbage" 0.0, ZeroUtil "zero_util" 0.0, WideV3 "wide_v3" 0.0,
    CounterGain "counter_gain" 1.0, Unprivileged "unprivileged" 0.0,
}

/// The settings whose value is a word.
const TEXTS: [&str; 5] = ["driver", "fault", "log", "name", "stamps"];

/// Other hardware, as public reports describe it. Each stands for these rules, under the conditions of its own rule.
const MODELS: [(&str, &str); 6] = [
    ("gh200", "name=NVIDIA_GH200_480GB module_power=250"),
    ("gb10", "name=NVIDIA_GB10 mem_total=none mem_clock=none mem_temperature=none power_limit=none gpm=0"),
    (
        "orin",
        "name=Orin_(nvgpu) call=Get error=3; call=GetHandle error=0; call=GetName error=0; call=GetUUID error=0; \
              call=GetCount error=0; call=GetDriver error=0; gpm=0",
    ),
    (
        "vgpu",
        "name=GRID_A100-20C power=none power_limit=none energy=none temperature=none mem_temperature=none \
              throttle=none buffers=none gpm=0; call=Event error=3",
    ),
    (
        "wsl2",
        "name=\u{f8}NVIDIA_GeForce_RTX_4090 fan=30 mem_temperature=none ecc_corrected=none ecc_uncorrected=none \
              gpm=0; call=Event error=3; call=ProcessUtil error=3; call=ProcessesUtil error=3",
    ),
    ("pascal", "name=Tesla_P100-PCIE-16GB energy=none mem_temperature=none gpm=0; call=FieldValues error=3"),
];

/// Which pids a `process=` word means.
#[derive(Clone)]
pub(crate) enum Pids {
    Range(std::ops::Range<u32>),
    File(PathBuf),
}

/// An `if=` or an `unless=`.
#[derive(Clone)]
struct FileCondition {
    path: PathBuf,
    must_exist: bool,
    /// The script's time when the file appeared, if it was there at the last look.
    appeared_us: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct Rule {
    gpu: Option<usize>,
    from_us: i64,
    until_us: i64,
    every_us: Option<i64>,
    files: Vec<FileCondition>,
    call: Option<String>,
    pub(crate) pids: Option<Pids>,
    numbers: [Option<f64>; KEYS.len()],
    texts: Vec<(String, String)>,
}

/// What a question to the script is about.
#[derive(Clone, Copy)]
pub(crate) struct Scene {
    pub(crate) gpu: Option<usize>,
    pub(crate) time_us: i64,
    pub(crate) call: &'static str,
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        let mut rule = Self {
            gpu: None,
            from_us: i64::MIN,
            until_us: i64::MAX,
            every_us: None,
            files: Vec::new(),
            call: None,
            pids: None,
            numbers: [None; KEYS.len()],
            texts: Vec::new(),
        };
        for word in text.split_whitespace() {
            let understood = word.split_once('=').and_then(|(key, value)| rule.add(key, value));
            understood.ok_or_else(|| format!("cannot make sense of '{word}'"))?;
        }
        Ok(rule)
    }

    fn add(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "gpu" => self.gpu = Some(value.parse().ok()?),
            "from" => self.from_us = number(value)? as i64,
            "until" => self.until_us = number(value)? as i64,
            "every" => self.every_us = Some(number(value).filter(|&period| period >= 1.0)? as i64),
            "if" | "unless" => {
                self.files.push(FileCondition { path: value.into(), must_exist: key == "if", appeared_us: None });
            }
            "call" => self.call = Some(value.into()),
            "process" => self.pids = Some(pids(value)?),
            "fault" if !["hang", "crash", "lost"].contains(&value) => return None,
            _ if TEXTS.contains(&key) => self.texts.push((key.into(), value.into())),
            _ => self.numbers[KEYS.iter().position(|(word, _)| *word == key)?] = Some(number(value)?),
        }
        Some(())
    }

    /// What this rule itself sets; NaN for `none`.
    pub(crate) fn number(&self, key: Key) -> Option<f64> {
        self.numbers[key as usize]
    }

    pub(crate) fn holds(&self, scene: Scene) -> bool {
        let phase_us = self.every_us.map_or(scene.time_us, |every| scene.time_us.rem_euclid(every));
        self.gpu.is_none_or(|gpu| Some(gpu) == scene.gpu)
            && (self.from_us..self.until_us).contains(&phase_us)
            && self.files.iter().all(|file| file.appeared_us.is_some_and(|at| at <= scene.time_us) == file.must_exist)
    }

    /// The first time after `time_us` at which it may start or stop holding.
    fn next_change_us(&self, time_us: i64) -> Option<i64> {
        let cycle_us = self.every_us.map_or(0, |every| time_us - time_us.rem_euclid(every));
        let edges = [Some(self.from_us), Some(self.until_us), self.every_us].into_iter().flatten();
        let files = self.files.iter().filter_map(|file| file.appeared_us);
        edges.map(|edge| cycle_us.saturating_add(edge)).chain(files).filter(|&edge| edge > time_us).min()
    }

    /// Whether its failures hit this call. Those that name no call spare the ones that are about no GPU.
    fn hits(&self, scene: Scene) -> bool {
        self.call.as_ref().map_or(scene.gpu.is_some(), |part| scene.call.contains(part))
    }
}

/// A number in microseconds, bytes, or the unit of its key.
pub(crate) fn number(text: &str) -> Option<f64> {
    if text == "none" {
        return Some(NONE);
    }
    if let Some(digits) = text.strip_prefix("0x") {
        return Some(u64::from_str_radix(digits, 16).ok()? as f64);
    }
    let units = [("ms", 1e3), ("s", 1e6), ("h", 3.6e9), ("MiB", MIB), ("GiB", 1024.0 * MIB), ("", 1.0)];
    units.iter().find_map(|(suffix, factor)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * factor))
}

fn pids(text: &str) -> Option<Pids> {
    Some(match (text.strip_prefix('@'), text.split_once("..")) {
        (Some(path), _) => Pids::File(path.into()),
        (None, Some((first, end))) => Pids::Range(first.parse().ok()?..end.parse().ok()?),
        (None, None) => text.parse().ok().map(|pid| Pids::Range(pid..pid + 1))?,
    })
}

#[derive(Default)]
pub(crate) struct Script {
    pub(crate) rules: Vec<Rule>,
}

impl Script {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut rules = Vec::new();
        for rule in text.split([';', '\n']) {
            let Some(name) = rule.split_whitespace().find_map(|word| word.strip_prefix("model=")) else {
                rules.push(Rule::parse(rule)?);
                continue;
            };
            let (_, model) = MODELS.iter().find(|(known, _)| *known == name).ok_or(format!("no model '{name}'"))?;
            let rest = rule.replace(&format!("model={name}"), "");
            for part in model.split(';') {
                rules.push(Rule::parse(&format!("{part} {rest}"))?);
            }
        }
        Ok(Self { rules })
    }

    pub(crate) fn look_at_files(&mut self, clock: &Clock) {
        for file in self.rules.iter_mut().flat_map(|rule| &mut rule.files) {
            let made = file.path.metadata().and_then(|about| about.created().or_else(|_| about.modified()));
            file.appeared_us = made.ok().map(|made| file.appeared_us.unwrap_or_else(|| clock.script_time_of(made)));
        }
    }

    /// The rules about the GPU itself that hold, the winner first.
    fn holding(&self, scene: Scene, wanted: impl Fn(&Rule) -> bool) -> impl Iterator<Item = &Rule> {
        self.rules.iter().rev().filter(move |rule| wanted(rule) && rule.pids.is_none() && rule.holds(scene))
    }

    /// A setting; `None` where it is `none`.
    pub(crate) fn get(&self, key: Key, scene: Scene) -> Option<f64> {
        let is_failure = matches!(key, Key::Error | Key::Delay);
        let mut rules = self.holding(scene, |rule| rule.number(key).is_some() && (!is_failure || rule.hits(scene)));
        let value = rules.next().and_then(|rule| rule.number(key)).unwrap_or(KEYS[key as usize].1);
        (!value.is_nan()).then_some(value)
    }

    pub(crate) fn text(&self, key: &str, scene: Scene) -> Option<&str> {
        let rules = self.holding(scene, |rule| !rule.texts.is_empty() && (key != "fault" || rule.hits(scene)));
        rules.flat_map(|rule| &rule.texts).find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Every setting keeps the value that it has at `time_us` until then.
    pub(crate) fn next_change_us(&self, time_us: i64) -> i64 {
        self.rules.iter().filter_map(|rule| rule.next_change_us(time_us)).min().unwrap_or(i64::MAX)
    }
}

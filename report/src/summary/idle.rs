//! What a report says of the time in which a job's GPU ran no kernel.

use serde::{Serialize, Serializer};

/// The time of a job in which a GPU ran no kernel, by cause. A second at a utilisation of 40% has 0.6 s of it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct IdleTime {
    /// In all.
    pub seconds: f64,
    /// What the GPU drew meanwhile; `None` if power is missing for over a twentieth of that time.
    pub energy_j: Option<f64>,
    /// The time of the job for which utilisation is known.
    pub covered_s: f64,
    /// How much of that passed before the job first kept the GPU busy; `None` if it never did.
    pub startup_s: Option<f64>,
    /// The causes that have any of it, the greatest first.
    pub causes: Vec<IdleShare>,
    /// The times that the GPU stopped and started again, if it did.
    pub stalls: Option<Stalls>,
}

impl IdleTime {
    pub(crate) fn of(&self, cause: Cause) -> Option<&IdleShare> {
        self.causes.iter().find(|share| share.cause == cause)
    }
}

/// One cause's part of an [`IdleTime`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct IdleShare {
    pub(crate) cause: Cause,
    /// For how long.
    pub seconds: f64,
    /// What the GPU drew meanwhile; `None` if power is missing for over a twentieth of that time.
    pub energy_j: Option<f64>,
    /// The part of `seconds` that lies in stalls.
    #[serde(skip)]
    pub(crate) in_stalls_s: f64,
    /// The part of `seconds` in which the GPU did nothing at all, as opposed to the gaps between kernels.
    #[serde(skip)]
    pub(crate) stopped_s: f64,
    /// What the job did meanwhile, on average.
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

impl IdleShare {
    /// `startup`, `main_process`, `workers`, `cpu`, `io`, `waiting`, `wind_down` or `unclear`.
    pub fn cause(&self) -> &'static str {
        self.cause.name()
    }
}

/// Stops of half a second or more, between spells of work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stalls {
    /// How many.
    pub count: u64,
    /// Their lengths added up.
    pub seconds: f64,
    /// The mean time from the start of one to the start of the next.
    pub period_s: Option<f64>,
    /// The phase that most of them fall in.
    pub phase: Option<String>,
    /// What most of their time is put down to.
    pub(crate) cause: Cause,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

/// What a job did on its host.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Evidence {
    /// How many of its processes each used a whole core, not counting those on a GPU where that can be told.
    pub(crate) saturated: f64,
    /// How many of them waited for a free core.
    pub(crate) queued: f64,
    /// Bytes a second.
    pub(crate) read: f64,
    pub(crate) written: f64,
}

impl Evidence {
    /// This, with `weight` times `other` added to each figure.
    pub(crate) fn plus(self, other: Self, weight: f64) -> Self {
        Self {
            saturated: self.saturated + weight * other.saturated,
            queued: self.queued + weight * other.queued,
            read: self.read + weight * other.read,
            written: self.written + weight * other.written,
        }
    }
}

/// Why a GPU ran no kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Startup,
    /// A process that is on a GPU used a whole core.
    MainProcess,
    /// Other processes of the job did.
    Workers,
    /// Some did, and it is not known which are on a GPU.
    Cpu,
    Io,
    /// The job did nothing.
    Waiting,
    WindDown,
    Unclear,
}

impl Cause {
    pub(crate) const ALL: [Self; 8] = [
        Self::Startup,
        Self::MainProcess,
        Self::Workers,
        Self::Cpu,
        Self::Io,
        Self::Waiting,
        Self::WindDown,
        Self::Unclear,
    ];

    /// In the JSON.
    fn name(self) -> &'static str {
        ["startup", "main_process", "workers", "cpu", "io", "waiting", "wind_down", "unclear"][self as usize]
    }

    /// In the text.
    pub(crate) fn words(self) -> &'static str {
        ["start-up", "main process", "workers", "CPU", "IO", "waiting", "wind-down", "unclear"][self as usize]
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

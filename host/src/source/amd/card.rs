//! An attached card: whether it may be read, and which files answer for which metric.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;

use gpulse_core::{Absence, Meaning, Metric, MetricSet};

use super::attribute::{Attribute, BUSY, Folder};
use super::discovery::CardInfo;
use super::ecc::Ecc;
use super::metrics_table::MetricsTable;
use super::sensors::Sensors;
use crate::source::Output;
use crate::sys::Heartbeat;

pub(super) struct Card {
    path: CString,
    /// Held open so that no later folder can have its inode number.
    _folder: Folder,
    inode: u64,
    runtime_status: Result<Attribute, Absence>,
    sensors: Sensors,
    table: MetricsTable,
    ecc: Ecc,
}

impl Card {
    pub(super) fn open(identity: &CardInfo) -> Result<Self, Absence> {
        let folder = Folder::open(&identity.folder).ok_or(Absence::Lost)?;
        let device = identity.folder.join("device");
        Ok(Self {
            path: CString::new(identity.folder.as_os_str().as_bytes()).map_err(|_| Absence::Lost)?,
            inode: rustix::fs::fstat(&folder).map_err(|_| Absence::Lost)?.st_ino,
            _folder: folder,
            runtime_status: Attribute::open(&device.join("power/runtime_status")),
            sensors: Sensors::open(&device, identity.is_mi200()),
            table: MetricsTable::open(&device, identity.is_mi200()),
            ecc: Ecc::open(&device),
        })
    }

    /// False once the card has been unplugged or the driver reloaded, either of which leaves our files dead.
    pub(super) fn is_present(&self) -> bool {
        rustix::fs::stat(&self.path).is_ok_and(|folder| folder.st_ino == self.inode)
    }

    /// Whether it is a Ryzen's. Those never sleep, so a card that does is not woken to ask.
    pub(super) fn is_integrated(&self) -> bool {
        self.table.is_of_an_apu(self.check_awake())
    }

    /// Why the sensors must be left alone, if they must. Up to Linux 6.11, reading one wakes the card.
    pub(super) fn check_awake(&self) -> Result<(), Absence> {
        let is_awake = |status: &str| match status {
            "active" | "unsupported" | "error" => Some(true),
            "suspended" | "suspending" | "resuming" => Some(false),
            _ => None,
        };
        match &self.runtime_status {
            Ok(file) => file.parse(is_awake)?.then_some(()).ok_or(Absence::Asleep),
            // The kernel was built without power management.
            Err(Absence::Unsupported) => Ok(()),
            Err(reason) => Err(*reason),
        }
    }

    /// Fails only for a reason that will last. A sleeping card is taken to have whatever it has files for.
    pub(super) fn probe(&mut self, metric: Metric) -> Result<(), Absence> {
        let awake = self.check_awake();
        let trial = if MetricsTable::METRICS.contains(metric) {
            self.table.probe(metric, awake)
        } else if Ecc::METRICS.contains(metric) {
            self.ecc.read(awake).map(drop)
        } else {
            self.sensors.forget_readings();
            self.sensors.read(metric, awake).1.map(drop)
        };
        match trial {
            Err(BUSY | Absence::Asleep | Absence::Failed | Absence::TimedOut) => Ok(()),
            lasting => lasting,
        }
    }

    /// Reads each file that these metrics need once, or none unless the card is `awake`.
    pub(super) fn read(
        &mut self,
        metrics: MetricSet,
        awake: Result<(), Absence>,
        heartbeat: Option<&Heartbeat>,
        out: &mut Output<'_>,
    ) {
        self.sensors.forget_readings();
        for metric in (metrics - MetricsTable::METRICS - Ecc::METRICS).iter() {
            let (meaning, reading) = self.sensors.read(metric, awake);
            out.value(metric, meaning, reading);
            Heartbeat::beat(heartbeat);
        }
        if metrics.intersects(MetricsTable::METRICS) {
            self.table.read(metrics, awake, out);
            Heartbeat::beat(heartbeat);
        }
        if metrics.intersects(Ecc::METRICS) {
            let errors = self.ecc.read(awake);
            for metric in (metrics & Ecc::METRICS).iter() {
                out.value(metric, Meaning::Counter, errors.map(|errors| errors.count(metric)));
            }
        }
    }
}

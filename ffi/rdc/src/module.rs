//! RDC's requests, in terms of watches.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use gpulse::engine::{Absence, MILLISECOND, Time};
use gpulse::watch::{Field, Missing, Mode, Watch, WatchId, Watcher, WatcherError};
use gpulse::{Config, clock, lock};

use crate::abi::{self, Content, GpuField, GpuValue, Status};
use crate::fields::{self, FIELDS, Supplier};

/// RDC tells a module no period, so this variable does, in milliseconds.
const PERIOD_VARIABLE: &str = "GPULSE_RDC_PERIOD_MS";
/// As `gpulse --source`.
const SOURCE_VARIABLE: &str = "GPULSE_RDC_SOURCE";
const USUAL_PERIOD_MS: u32 = 1000;
/// How long a request waits for fields that have never been read. RDC holds a lock meanwhile.
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Module {
    watcher: Watcher,
    period_us: i64,
    /// One watch for each field, however often RDC asks for it. A field that needs no sampling has none.
    watched: Mutex<HashMap<GpuField, Option<WatchId>>>,
}

impl Module {
    pub(crate) fn start() -> Result<Self, Status> {
        let period_ms = std::env::var(PERIOD_VARIABLE).map_or(Ok(USUAL_PERIOD_MS), |text| text.parse());
        let period_ms = period_ms.ok().filter(|period_ms| *period_ms > 0).ok_or(abi::BAD_PARAMETER)?;
        let mut config = Config::default();
        if let Ok(source) = std::env::var(SOURCE_VARIABLE) {
            config.source = source.parse().map_err(|_| abi::BAD_PARAMETER)?;
        }
        let watcher = Watcher::start(config, Mode::default()).map_err(|_| abi::FAIL_LOAD_MODULE)?;
        Ok(Self { watcher, period_us: i64::from(period_ms) * MILLISECOND, watched: Mutex::default() })
    }

    /// The ids that some GPU has.
    pub(crate) fn offered(&self) -> Vec<u32> {
        let gpus = &self.watcher.inventory().gpus;
        let is_offered = |supplier| match supplier {
            Supplier::Sampled(metric, _) => gpus.iter().any(|gpu| gpu.support(metric).is_ok()),
            _ => true,
        };
        FIELDS.iter().filter(|(_, supplier)| is_offered(*supplier)).map(|(id, _)| *id).collect()
    }

    pub(crate) fn watch(&self, field: GpuField) -> Result<(), Status> {
        if let Entry::Vacant(entry) = lock(&self.watched).entry(field) {
            entry.insert(self.begin(field)?);
        }
        Ok(())
    }

    pub(crate) fn unwatch(&self, field: GpuField) -> Result<(), Status> {
        let id = lock(&self.watched).remove(&field).ok_or(abi::NOT_FOUND)?;
        id.map_or(Ok(()), |id| self.watcher.unwatch(id).map_err(status_of))
    }

    /// One value for each field. Each is watched for the length of the call, so that unwatched ones are read too.
    pub(crate) fn values(&self, fields: &[GpuField]) -> Vec<GpuValue> {
        let begun: Vec<_> = fields.iter().map(|field| self.begin(*field)).collect();
        // A field that misses the deadline says so itself.
        self.watcher.wait(FIRST_READ_TIMEOUT).ok();
        let anchor = clock::anchor();
        let value = |(field, begun): (&GpuField, &Result<_, Status>)| {
            let read = begun.and_then(|_| self.read(*field));
            let time = read.as_ref().ok().and_then(|(time, _)| *time).unwrap_or(anchor.time);
            let unix_ms = u64::try_from(anchor.to_unix_us(time) / MILLISECOND).unwrap_or(0);
            GpuValue::new(*field, unix_ms, read.map(|(_, content)| content))
        };
        let values = fields.iter().zip(&begun).map(value).collect();
        begun.into_iter().flatten().flatten().for_each(|id| _ = self.watcher.unwatch(id));
        values
    }

    fn begin(&self, field: GpuField) -> Result<Option<WatchId>, Status> {
        let (gpu, Supplier::Sampled(metric, _)) = resolve(field)? else { return Ok(None) };
        self.watcher.watch(Watch::new(Field::new(gpu, metric), self.period_us, 1)).map(Some).map_err(status_of)
    }

    fn read(&self, field: GpuField) -> Result<(Option<Time>, Content), Status> {
        let mut gpus = self.watcher.inventory().gpus.iter();
        Ok(match resolve(field)? {
            (_, Supplier::GpuCount) => (None, Content::Integer(gpus.filter(|gpu| gpu.parent.is_none()).count() as i64)),
            (index, Supplier::Name) => {
                (None, Content::Text(gpus.find(|gpu| gpu.index == index).ok_or(abi::NOT_FOUND)?.name.clone()))
            }
            (gpu, Supplier::Sampled(metric, factor)) => {
                let latest = self.watcher.latest(Field::new(gpu, metric));
                let raw = latest.value.map_err(|missing| match missing {
                    Missing::Absent(reason) => status_of_absence(reason),
                    _ => abi::NO_DATA,
                })?;
                (latest.time, Content::Integer(fields::convert(raw, metric, factor)))
            }
        })
    }
}

fn resolve(field: GpuField) -> Result<(u16, Supplier), Status> {
    let supplier = fields::supplier(field.field_id).ok_or(abi::NOT_SUPPORTED)?;
    Ok((field.gpu_index.try_into().map_err(|_| abi::NOT_FOUND)?, supplier))
}

fn status_of(error: WatcherError) -> Status {
    match error {
        WatcherError::NoSuchGpu(_) => abi::NOT_FOUND,
        WatcherError::Unsupported(_, reason) => status_of_absence(reason),
        _ => abi::SMI_ERROR,
    }
}

fn status_of_absence(reason: Absence) -> Status {
    match reason {
        Absence::Unsupported | Absence::Partitioned => abi::NOT_SUPPORTED,
        Absence::NoPermission => abi::PERM_ERROR,
        Absence::NotAvailable | Absence::Asleep => abi::NO_DATA,
        _ => abi::SMI_ERROR,
    }
}

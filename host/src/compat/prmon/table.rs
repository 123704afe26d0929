//! prmon's columns, and the statistics of each.

use serde_json::{Map, Value, json};

/// A group of columns that is measured, and can be disabled, as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Monitor {
    Wall,
    Gpu,
    Memory,
    Io,
    Network,
    Cpu,
    Count,
}

impl Monitor {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Wall => "wallmon",
            Self::Gpu => "nvidiamon",
            Self::Memory => "memmon",
            Self::Io => "iomon",
            Self::Network => "netmon",
            Self::Cpu => "cpumon",
            Self::Count => "countmon",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        COLUMNS.iter().map(|&(monitor, ..)| monitor).find(|monitor| monitor.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// It has a peak and a mean.
    Level,
    /// It only rises, and has no average.
    Total,
    /// It only rises, and its average is a rate.
    Flow,
}

/// In the file's order, which is also that of each monitor's values.
const COLUMNS: [(Monitor, &str, &str, Kind); 21] = [
    (Monitor::Wall, "wtime", "s", Kind::Total),
    (Monitor::Gpu, "gpufbmem", "kB", Kind::Level),
    (Monitor::Gpu, "gpumempct", "%", Kind::Level),
    (Monitor::Gpu, "gpusmpct", "%", Kind::Level),
    (Monitor::Gpu, "ngpus", "1", Kind::Level),
    (Monitor::Memory, "pss", "kB", Kind::Level),
    (Monitor::Memory, "rss", "kB", Kind::Level),
    (Monitor::Memory, "swap", "kB", Kind::Level),
    (Monitor::Memory, "vmem", "kB", Kind::Level),
    (Monitor::Io, "rchar", "B", Kind::Flow),
    (Monitor::Io, "read_bytes", "B", Kind::Flow),
    (Monitor::Io, "wchar", "B", Kind::Flow),
    (Monitor::Io, "write_bytes", "B", Kind::Flow),
    (Monitor::Network, "rx_bytes", "B", Kind::Flow),
    (Monitor::Network, "rx_packets", "1", Kind::Flow),
    (Monitor::Network, "tx_bytes", "B", Kind::Flow),
    (Monitor::Network, "tx_packets", "1", Kind::Flow),
    (Monitor::Cpu, "stime", "s", Kind::Total),
    (Monitor::Cpu, "utime", "s", Kind::Total),
    (Monitor::Count, "nprocs", "1", Kind::Level),
    (Monitor::Count, "nthreads", "1", Kind::Level),
];

#[derive(Debug)]
struct Column {
    monitor: Monitor,
    name: &'static str,
    unit: &'static str,
    kind: Kind,
    latest: u64,
    max: u64,
    sum: f64,
    count: u32,
}

impl Column {
    fn push(&mut self, value: u64) {
        self.max = self.max.max(value);
        self.latest = if self.kind == Kind::Level { value } else { self.max };
        self.sum += value as f64;
        self.count += 1;
    }

    fn average(&self, wtime_s: u64) -> Option<f64> {
        let exact = match self.kind {
            Kind::Level => self.sum / f64::from(self.count.max(1)),
            Kind::Flow => self.max as f64 / wtime_s.max(1) as f64,
            Kind::Total => return None,
        };
        Some(if exact.trunc() > 1000.0 { exact.trunc() } else { (exact * 1000.0).trunc() / 1000.0 })
    }

    fn unit_of_average(&self) -> Option<String> {
        (self.kind != Kind::Total).then(|| format!("{}{}", self.unit, if self.kind == Kind::Flow { "/s" } else { "" }))
    }
}

/// The columns that are in use. The first is `wtime`.
#[derive(Debug)]
pub(super) struct UsageTable(Vec<Column>);

impl UsageTable {
    pub(super) fn new(is_wanted: impl Fn(Monitor) -> bool, lacks_vmem: bool) -> Self {
        let wanted =
            COLUMNS.into_iter().filter(|&(monitor, name, ..)| is_wanted(monitor) && !(lacks_vmem && name == "vmem"));
        let column =
            |(monitor, name, unit, kind)| Column { monitor, name, unit, kind, latest: 0, max: 0, sum: 0.0, count: 0 };
        Self(wanted.map(column).collect())
    }

    pub(super) fn has(&self, monitor: Monitor) -> bool {
        self.0.iter().any(|column| column.monitor == monitor)
    }

    /// Takes a sample of a monitor's columns. `read` is not called if it is disabled.
    pub(super) fn measure<const N: usize>(&mut self, monitor: Monitor, read: impl FnOnce() -> [u64; N]) {
        if self.has(monitor) {
            let columns = self.0.iter_mut().filter(|column| column.monitor == monitor);
            columns.zip(read()).for_each(|(column, value)| column.push(value));
        }
    }

    pub(super) fn header(&self) -> String {
        self.0.iter().fold("Time".to_owned(), |line, column| line + "\t" + column.name) + "\n"
    }

    pub(super) fn row(&self, unix_s: i64) -> String {
        self.0.iter().fold(unix_s.to_string(), |line, column| format!("{line}\t{}", column.latest)) + "\n"
    }

    /// `Max` and `Avg`, unless there has been no sample, and `Units` if they are wanted.
    pub(super) fn summary(&self, has_units: bool) -> Value {
        let each = |value: &dyn Fn(&Column) -> Option<Value>| -> Map<_, _> {
            self.0.iter().filter_map(|column| Some((column.name.to_owned(), value(column)?))).collect()
        };
        let mut summary = json!({});
        if let Some(wtime) = self.0.first().filter(|wtime| wtime.count > 0) {
            summary["Max"] = each(&|column| Some(column.max.into())).into();
            summary["Avg"] = each(&|column| Some(column.average(wtime.max)?.into())).into();
        }
        if has_units {
            let max = each(&|column| Some(column.unit.into()));
            let average = each(&|column| Some(column.unit_of_average()?.into()));
            summary["Units"] = json!({"Max": max, "Avg": average});
        }
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_has_its_peak_and_a_mean_that_is_cut() {
        let mut table = UsageTable::new(|_| true, false);
        table.measure(Monitor::Wall, || [2]);
        for values in [[51_200, 50, 1, 1], [102_400, 100, 1, 1], [20_480, 0, 0, 1]] {
            table.measure(Monitor::Gpu, || values);
        }
        let summary = table.summary(false);
        assert_eq!(summary["Max"]["gpufbmem"], 102_400);
        let averages = ["gpufbmem", "gpumempct", "gpusmpct"].map(|name| summary["Avg"][name].to_string());
        assert_eq!(averages, ["58026.0", "50.0", "0.666"]);
    }

    #[test]
    fn a_total_never_falls_and_its_rate_is_by_the_second() {
        let mut table = UsageTable::new(|monitor| matches!(monitor, Monitor::Wall | Monitor::Io), false);
        table.measure(Monitor::Wall, || [6]);
        table.measure(Monitor::Io, || [1, 2, 10_000_000, 4]);
        table.measure(Monitor::Io, || [5, 0, 0, 0]);
        table.measure(Monitor::Memory, || -> [u64; 4] { panic!("it is disabled") });
        assert_eq!(table.row(99), "99\t6\t5\t2\t10000000\t4\n");
        assert_eq!(table.summary(false)["Avg"]["wchar"], 1_666_666.0);
    }
}

//! The table of `gpulse usage`.

use std::fmt;

use super::header::REPLAY;
use crate::page::{Page, TextTable, listed, shorten};
use crate::units::{bytes, count, date_and_time, duration, energy, energy_and_watt_hours, local_time, percent};
use crate::usage::{Grouping, UNKNOWN, Usage};

/// With less than this share of the GPUs' time recorded, or of that metered, the text says so.
const MOSTLY_RECORDED: f64 = 0.95;

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::default();
        if self.replay {
            page.line(REPLAY);
            page.section();
        }
        let start = self.start_us.and_then(|start_us| local_time(start_us, self.utc_offset_s));
        let title = listed([
            Some(count(self.gpus as u64, "GPU")),
            start.map(|start| format!("from {}", date_and_time(start))),
            self.duration_s.map(|duration_s| format!("for {}", duration(duration_s))),
            self.energy_j.map(energy_and_watt_hours),
        ]);
        page.paragraph("", &title, ", ");
        table(self).write(&mut page);
        page.section();
        notes(self).into_iter().flatten().for_each(|note| page.paragraph("", &note, " "));
        f.write_str(&page.into_text())
    }
}

fn table(usage: &Usage) -> TextTable {
    let mut table = TextTable::new(match usage.by {
        Grouping::User => &["<User", ">GPU time", ">Idle", ">Idle share", ">Energy", ">Peak memory"],
        Grouping::Job => &["<Job", ">GPU time", ">Idle", ">Idle share", ">Energy", ">Peak memory"],
        Grouping::Container => &["<Container", ">GPU time", ">Idle", ">Idle share", ">Energy", ">Peak memory"],
    });
    let is_long = usage.rows.iter().any(|row| row.gpu_hours >= 1.0);
    let time = |hours: f64| match hours {
        _ if !is_long => duration(hours * 3600.0),
        1e-9..0.05 => "<0.1 h".to_owned(),
        _ => format!("{hours:.1} h"),
    };
    for row in &usage.rows {
        table.row(vec![
            Some(shorten(&row.key, 20)),
            Some(time(row.gpu_hours)),
            row.idle_gpu_hours.map(time),
            row.idle_gpu_hours.filter(|_| row.gpu_hours > 0.0).map(|idle| percent(100.0 * idle / row.gpu_hours)),
            row.energy_j.map(energy),
            row.peak_mem_used.map(|peak| bytes(peak as f64)),
        ]);
    }
    table
}

fn notes(usage: &Usage) -> [Option<String>; 4] {
    let whole_hours = usage.gpus as f64 * usage.duration_s.unwrap_or(0.0) / 3600.0;
    let recorded = (usage.recorded_gpu_hours < MOSTLY_RECORDED * whole_hours).then(|| {
        let share = percent(100.0 * usage.recorded_gpu_hours / whole_hours);
        format!("Only {share} of the GPUs' time was recorded, and the rest is in no row.")
    });
    let is_too_low = usage.metered_gpu_hours < MOSTLY_RECORDED * usage.recorded_gpu_hours;
    let metered = usage.energy_j.filter(|_| is_too_low).map(|_| {
        let share = percent(100.0 * usage.metered_gpu_hours / usage.recorded_gpu_hours);
        format!("Power is known for only {share} of the recorded time, so the energies are too low.")
    });
    let unknown = usage.rows.iter().any(|row| row.key == UNKNOWN).then(|| {
        format!("{UNKNOWN} is use whose processes or owners the recorder could not see, as from inside a container.")
    });
    let method = "Those who share a GPU are each charged its time. Its energy is split by their use of the SMs, or if \
                  none uses them by the memory that they hold.";
    [recorded, metered, unknown, Some(method.to_owned())]
}

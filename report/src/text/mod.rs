//! The report as one screen of text, 80 columns wide.
//!
//! The more GPUs there are, the less room each gets: a block of charts, then a row, then a share in its node's row.

mod chart;
mod columns;
mod findings;
mod gpu;
mod header;
mod overview;
mod processes;
mod usage;

use std::fmt;

use crate::page::Page;
use crate::summary::Summary;

const MAX_BLOCKS: usize = 2;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::default();
        header::write(&mut page, self);
        columns::write(&mut page, self);
        gpus(&mut page, self);
        processes::write(&mut page, self);
        for (number, line) in self.phases.to_string().lines().enumerate() {
            if number == 0 {
                page.section();
            }
            page.line(line);
        }
        findings::write(&mut page, self);
        if self.energy_j.is_some() {
            page.section();
            page.line("Energy is the GPUs' alone, by their own sensors, and not the whole machine's.");
        }
        f.write_str(&page.into_text())
    }
}

fn gpus(page: &mut Page, summary: &Summary) {
    let (used, unused): (Vec<_>, Vec<_>) = summary.gpus.iter().partition(|gpu| !gpu.is_outside_job());
    if summary.has_only_processes() {
        overview::vacancies(page, summary);
    } else if summary.snapshot {
        overview::snapshot(page, summary);
    } else if used.len() > MAX_BLOCKS || used.is_empty() && unused.len() > 1 {
        overview::write(page, summary, &summary.gpus.iter().collect::<Vec<_>>());
    } else if used.is_empty() {
        unused.iter().for_each(|gpu| gpu::write(page, summary, gpu));
    } else {
        used.iter().for_each(|gpu| gpu::write(page, summary, gpu));
        overview::write(page, summary, &unused);
    }
}

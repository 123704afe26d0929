//! The report as one screen of text, 80 columns wide. It leads with the totals and the findings.
//!
//! The more GPUs there are, the less room each gets: a block of charts, then a row, then a share in its node's row.

mod chart;
mod columns;
mod compare;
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
/// Notes are left out to keep a brief report to this many lines. Warnings never are.
const SCREEN_LINES: usize = 32;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With no job and no phases there is room for everything.
        let is_brief = !f.alternate() && (self.job.is_some() || !self.phases.rows.is_empty());
        let (mut page, mut details) = (Page::default(), Page::default());
        header::write(&mut page, self, is_brief);
        columns::write(&mut details, self);
        gpus(&mut details, self, is_brief);
        if !is_brief {
            processes::write(&mut details, self);
        }
        details.append(&self.phases.text(is_brief));
        details.append(match (self.energy_j.is_some(), is_brief) {
            (true, true) => "Energy is the GPUs' alone, by their sensors. gpulse report --verbose has more.",
            (true, false) => "Energy is the GPUs' alone, by their own sensors, and not the whole machine's.",
            (false, _) => "",
        });
        let details = details.into_text();
        // A blank line comes before the findings, and one after them.
        let room = SCREEN_LINES.saturating_sub(page.lines() + details.lines().count() + 2);
        page.append(&findings::text(self, is_brief.then_some(room)));
        page.append(&details);
        f.write_str(&page.into_text())
    }
}

fn gpus(page: &mut Page, summary: &Summary, is_brief: bool) {
    let (used, unused): (Vec<_>, Vec<_>) = summary.gpus.iter().partition(|gpu| !gpu.is_outside_job());
    if summary.has_only_processes() {
        overview::vacancies(page, summary);
    } else if summary.snapshot {
        overview::snapshot(page, summary);
    } else if used.len() > MAX_BLOCKS || used.is_empty() && unused.len() > 1 {
        overview::write(page, summary, &summary.gpus.iter().collect::<Vec<_>>());
    } else if used.is_empty() {
        unused.iter().for_each(|gpu| gpu::write(page, summary, gpu, is_brief));
    } else {
        used.iter().for_each(|gpu| gpu::write(page, summary, gpu, is_brief));
        overview::write(page, summary, &unused);
    }
}

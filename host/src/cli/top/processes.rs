//! The table of processes: its columns, its order and its filter.

use std::cmp::Ordering;

use gpulse_core::{Metric, SECOND};
use gpulse_report::units::{bytes, duration};
use ratatui::text::Line;

use super::snapshot::{ProcessRow, gpu_label};
use super::table::{Align, Cell, Table, percent, plain};
use super::theme::{Theme, Tone};

/// A column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Field {
    #[default]
    Gpu,
    Pid,
    User,
    Job,
    Container,
    Memory,
    Sm,
    Cpu,
    Time,
    Idle,
    Command,
}

impl Field {
    const ALL: [Self; 11] = {
        use Field::*;
        [Gpu, Pid, User, Job, Container, Memory, Sm, Cpu, Time, Idle, Command]
    };

    /// The column that is `steps` to the right, going round.
    pub(super) fn moved(self, steps: isize) -> Self {
        Self::ALL[(self as isize + steps).rem_euclid(Self::ALL.len() as isize) as usize]
    }

    /// Its heading, alignment and priority.
    fn layout(self) -> (&'static str, Align, u8) {
        match self {
            Self::Gpu => ("GPU", Align::Right(3), 9),
            Self::Pid => ("PID", Align::Right(0), 8),
            Self::User => ("User", Align::Left, 7),
            Self::Job => ("Job", Align::Left, 3),
            Self::Container => ("Container", Align::Left, 0),
            Self::Memory => ("Memory", Align::Right(8), 6),
            Self::Sm => ("SM", Align::Right(4), 5),
            Self::Cpu => ("CPU", Align::Right(4), 2),
            Self::Time => ("Time", Align::Right(5), 1),
            Self::Idle => ("Idle", Align::Right(5), 4),
            Self::Command => ("Command", Align::Left, 9),
        }
    }

    pub(super) fn heading(self) -> &'static str {
        self.layout().0
    }

    fn cell(self, process: &ProcessRow<'_>) -> Cell {
        match self {
            Self::Gpu => plain(Some(gpu_label(process.gpu))),
            Self::Pid => plain(Some(process.pid.to_string())),
            Self::User => plain(process.owner.user.clone()),
            Self::Job => plain(process.owner.job_id.clone()),
            Self::Container => plain(process.owner.container.clone()),
            Self::Memory => plain(process.value(Metric::PROCESS_MEM_USED).map(bytes)),
            Self::Sm => percent(process.value(Metric::PROCESS_SM_UTIL)),
            Self::Cpu => percent(process.cpu_percent),
            Self::Time => plain(process.age_us.map(short_duration)),
            Self::Idle => process.idle_us.map(|idle_us| (short_duration(idle_us), Tone::Warning)),
            Self::Command => plain(Some(if process.command.is_empty() { "-" } else { process.command }.to_owned())),
        }
    }

    /// Names go from A to Z, and figures from the greatest to the least.
    fn compare(self, a: &ProcessRow<'_>, b: &ProcessRow<'_>) -> Ordering {
        let by_metric = |metric| b.raw(metric).cmp(&a.raw(metric));
        let by_name = |a: &Option<String>, b: &Option<String>| (a.is_none(), a).cmp(&(b.is_none(), b));
        let place = |process: &ProcessRow<'_>| (process.gpu.parent.unwrap_or(process.gpu.index), process.gpu.index);
        match self {
            Self::Gpu => place(a).cmp(&place(b)),
            Self::Pid => a.pid.cmp(&b.pid),
            Self::User => by_name(&a.owner.user, &b.owner.user),
            Self::Job => by_name(&a.owner.job_id, &b.owner.job_id),
            Self::Container => by_name(&a.owner.container, &b.owner.container),
            Self::Memory => by_metric(Metric::PROCESS_MEM_USED),
            Self::Sm => by_metric(Metric::PROCESS_SM_UTIL),
            Self::Cpu => b.cpu_percent.unwrap_or(-1.0).total_cmp(&a.cpu_percent.unwrap_or(-1.0)),
            Self::Time => b.age_us.cmp(&a.age_us),
            Self::Idle => b.idle_us.cmp(&a.idle_us),
            Self::Command => a.command.cmp(b.command),
        }
    }
}

/// Which processes are listed, and in what order.
#[derive(Debug, Default)]
pub(super) struct Query {
    pub(super) sort: Field,
    pub(super) is_reversed: bool,
    /// Each of its words must be in the pid, the user, the job, the container or the command, in any case.
    pub(super) filter: String,
    /// Only those on this GPU.
    pub(super) gpu: Option<u16>,
}

impl Query {
    pub(super) fn select<'a>(&self, all: &'a [ProcessRow<'a>]) -> Vec<&'a ProcessRow<'a>> {
        let filter = self.filter.to_lowercase();
        let is_wanted = |process: &&ProcessRow<'_>| {
            self.gpu.is_none_or(|gpu| process.is_on(gpu)) && (filter.is_empty() || has_words(process, &filter))
        };
        let mut rows: Vec<_> = all.iter().filter(is_wanted).collect();
        let order = [self.sort, Field::Memory, Field::Pid, Field::Gpu];
        rows.sort_by(|a, b| {
            order.iter().fold(Ordering::Equal, |so_far, field| so_far.then_with(|| field.compare(a, b)))
        });
        if self.is_reversed {
            rows.reverse();
        }
        rows
    }
}

fn has_words(process: &ProcessRow<'_>, words: &str) -> bool {
    let fields = [Field::Pid, Field::User, Field::Job, Field::Container, Field::Command];
    let texts: Vec<_> = fields.iter().filter_map(|field| Some(field.cell(process)?.0.to_lowercase())).collect();
    words.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
}

/// The headings, and a line for each of `rows`.
pub(super) fn lines(rows: &[&ProcessRow<'_>], theme: Theme, width: usize) -> Vec<Line<'static>> {
    let mut table = Table::new(theme);
    for field in Field::ALL {
        let (heading, align, priority) = field.layout();
        table.column(heading, align, priority, rows.iter().map(|process| field.cell(process)));
    }
    table.lines(width)
}

/// Each field that is known of one process, with its heading.
pub(super) fn fields(process: &ProcessRow<'_>) -> impl Iterator<Item = (&'static str, String)> {
    Field::ALL.into_iter().filter_map(|field| Some((field.heading(), field.cell(process)?.0)))
}

/// `42s`, `5m20s`, `3d2h`.
fn short_duration(us: i64) -> String {
    match us / SECOND {
        seconds @ ..60 => format!("{}s", seconds.max(0)),
        seconds => duration(seconds as f64).replace("min", "m").replace(' ', ""),
    }
}

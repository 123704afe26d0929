//! Why a job's GPU was idle.

use super::coverage::scope;
use super::list::Findings;
use crate::page::{listed, shorten};
use crate::summary::{Cause, Evidence, GpuSummary, IdleShare, IdleTime, Severity, Stalls};
use crate::units::{byte_rate, count, duration, energy, percent};

/// A cause is worth a note from this percentage of the time after start-up, and a warning from that.
const NOTE_PERCENT: f64 = 10.0;
const WARNING_PERCENT: f64 = 20.0;
/// The same for stalls, which are easier to mend.
const STALLS_NOTE_PERCENT: f64 = 2.0;
const STALLS_WARNING_PERCENT: f64 = 10.0;
const FEWEST_STALLS: u64 = 3;
/// Less time than this is never a warning. Any program takes some seconds to start and to end.
const SHORTEST_WARNED_S: f64 = 2.0;
const SHORTEST_WARNED_STAGE_S: f64 = 30.0;

/// A finding that waits for its place: those that cost the most time come first.
struct Candidate {
    cost_s: f64,
    kind: &'static str,
    severity: Severity,
    text: String,
    value: f64,
    advice: &'static str,
    is_superseded: bool,
}

pub(super) fn find(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let Some(idle) = gpu.idle_time() else { return };
    let account = Account { idle, scope: scope(findings, gpu, Some(idle.covered_s)) };
    let cpu = [Cause::MainProcess, Cause::Workers, Cause::Cpu];
    let candidates = [
        account.stalls(),
        account.cause("cpu_bound", &cpu),
        account.cause("io_wait", &[Cause::Io]),
        account.cause("waiting", &[Cause::Waiting]),
        account.stage("startup", Cause::Startup),
        account.stage("wind_down", Cause::WindDown),
    ];
    let mut candidates: Vec<_> = candidates.into_iter().flatten().collect();
    candidates.sort_by(|a, b| b.cost_s.total_cmp(&a.cost_s));
    for Candidate { kind, severity, text, value, advice, is_superseded, .. } in candidates {
        let finding = findings.about(gpu, kind, severity, &text).value(value).advice(advice);
        finding.superseded_if(is_superseded).is_percent = matches!(kind, "cpu_bound" | "io_wait" | "waiting");
    }
}

/// The percentage of the job for which the GPU was idle and no finding here says why.
pub(super) fn unexplained_percent(idle: &IdleTime) -> f64 {
    let are_stalls_told = idle.stalls.as_ref().is_some_and(|stalls| stalls.count >= FEWEST_STALLS);
    let unexplained_s = |share: &IdleShare| share.seconds - if are_stalls_told { share.in_stalls_s } else { 0.0 };
    100.0 * idle.of(Cause::Unclear).map_or(0.0, unexplained_s) / idle.covered_s
}

struct Account<'a> {
    idle: &'a IdleTime,
    /// What its percentages are of, in words.
    scope: String,
}

impl Account<'_> {
    fn percent(&self, seconds: f64) -> f64 {
        100.0 * seconds / self.idle.covered_s
    }

    /// A percentage of the time after start-up, which would only thin out what happens in each step.
    fn percent_of_work(&self, seconds: f64) -> f64 {
        let startup_s = self.idle.of(Cause::Startup).map_or(0.0, |share| share.seconds);
        100.0 * seconds / (self.idle.covered_s - startup_s).max(seconds).max(f64::MIN_POSITIVE)
    }

    fn severity(&self, seconds: f64, note_percent: f64, warning_percent: f64) -> Option<Severity> {
        let share = self.percent_of_work(seconds);
        let is_grave = share >= warning_percent && seconds >= SHORTEST_WARNED_S;
        (share >= note_percent && seconds >= 0.5).then_some(if is_grave { Severity::Warning } else { Severity::Note })
    }

    /// The stalls, if they say more than their cause does. A GPU that mostly waits, or waits for its loader, is starved.
    fn leading_stalls(&self) -> Option<&Stalls> {
        self.idle.stalls.as_ref().filter(|stalls| {
            let is_exception = stalls.cause == Cause::Io || self.percent_of_work(stalls.seconds) < 50.0;
            let matters = self.severity(stalls.seconds, STALLS_NOTE_PERCENT, STALLS_WARNING_PERCENT).is_some();
            stalls.count >= FEWEST_STALLS && stalls.cause != Cause::Workers && is_exception && matters
        })
    }

    fn stalls(&self) -> Option<Candidate> {
        let stalls = self.idle.stalls.as_ref().filter(|stalls| stalls.count >= FEWEST_STALLS)?;
        let severity = self.severity(stalls.seconds, STALLS_NOTE_PERCENT, STALLS_WARNING_PERCENT)?;
        let details = listed([
            Some(format!("stalled {}", count(stalls.count, "time"))),
            stalls.period_s.map(|period_s| format!("every {}", duration(period_s))),
            Some(format!("for {} each", duration(stalls.seconds / stalls.count as f64))),
            stalls.phase.as_ref().map(|phase| format!("in the phase {}", shorten(phase, 30))),
            meanwhile(stalls.cause, stalls.evidence).map(|what| format!("while {what}")),
        ]);
        let leads = self.leading_stalls().is_some() || stalls.cause == Cause::Unclear;
        Some(Candidate {
            cost_s: if leads { stalls.seconds } else { 0.0 },
            kind: "stalls",
            severity: if leads { severity } else { Severity::Note },
            text: format!("{details}."),
            value: stalls.seconds,
            advice: match stalls.cause {
                Cause::Unclear if stalls.phase.is_some() => "Do that phase less often, or beside the GPU's work.",
                Cause::Unclear => "The recording does not show why. Marked phases would show where.",
                cause => remedy(cause, stalls.evidence, true),
            },
            is_superseded: false,
        })
    }

    /// One finding for these causes together, in the words of the greatest.
    fn cause(&self, kind: &'static str, causes: &[Cause]) -> Option<Candidate> {
        let shares = || self.idle.causes.iter().filter(|share| causes.contains(&share.cause));
        let (main, seconds) = (shares().next()?, shares().map(|share| share.seconds).sum());
        let in_stalls_s: f64 = shares().map(|share| share.in_stalls_s).sum();
        let cost_s = seconds - if self.leading_stalls().is_some() { in_stalls_s } else { 0.0 };
        let (share, what) = (self.percent(seconds), meanwhile(main.cause, main.evidence)?);
        Some(Candidate {
            cost_s,
            kind,
            severity: self.severity(seconds, NOTE_PERCENT, WARNING_PERCENT)?,
            text: format!("waited for {} of {} while {what}.", percent(share), self.scope),
            value: share,
            advice: remedy(main.cause, main.evidence, main.stopped_s > 0.5 * main.seconds),
            is_superseded: cost_s < 0.5 * seconds,
        })
    }

    /// Start-up or wind-down.
    fn stage(&self, kind: &'static str, cause: Cause) -> Option<Candidate> {
        let share = self.idle.of(cause).filter(|share| share.seconds >= 1.0)?;
        let seconds = if cause == Cause::Startup { self.idle.startup_s? } else { share.seconds };
        let (length, part) = (duration(seconds), self.percent(seconds));
        let cost = listed([Some(format!("{} of {}", percent(part), self.scope)), share.energy_j.map(energy)]);
        let is_grave = part >= WARNING_PERCENT && share.seconds >= SHORTEST_WARNED_STAGE_S;
        (part >= NOTE_PERCENT).then(|| Candidate {
            cost_s: share.seconds,
            kind,
            severity: if is_grave { Severity::Warning } else { Severity::Note },
            text: match cause {
                Cause::Startup => format!("waited {length} for the job to start up ({cost})."),
                _ => format!("had no work in the job's last {length} ({cost})."),
            },
            value: seconds,
            advice: remedy(cause, share.evidence, true),
            is_superseded: false,
        })
    }
}

/// What the job did while its GPU waited.
fn meanwhile(cause: Cause, evidence: Evidence) -> Option<String> {
    let each = |noun| match evidence.saturated.round().max(1.0) as u64 {
        1 => format!("1 {noun} used a whole core"),
        many => format!("{} each used a whole core", count(many, noun)),
    };
    Some(match cause {
        Cause::MainProcess => "the job's main process used a whole core".to_owned(),
        Cause::Workers => format!("the job's {}", each("worker")),
        Cause::Cpu => each("process"),
        Cause::Io if evidence.read.max(evidence.written) < 1e5 => "the job was blocked on IO".to_owned(),
        Cause::Io if evidence.read >= evidence.written => format!("the job read {}", byte_rate(evidence.read)),
        Cause::Io => format!("the job wrote {}", byte_rate(evidence.written)),
        Cause::Waiting => "the job used no CPU and did no IO".to_owned(),
        Cause::Startup | Cause::WindDown | Cause::Unclear => return None,
    })
}

/// `is_stopped` is whether the GPU did nothing at all, as opposed to waiting between kernels.
fn remedy(cause: Cause, evidence: Evidence, is_stopped: bool) -> &'static str {
    match cause {
        Cause::MainProcess | Cause::Workers | Cause::Cpu if evidence.queued >= 0.5 => {
            "Its processes also waited for a free core: give the job more cores."
        }
        Cause::MainProcess if is_stopped => "Move that work to the loader's workers, or onto the GPU.",
        Cause::MainProcess => "It cannot launch kernels fast enough: try CUDA graphs, or larger batches.",
        Cause::Workers => "Give the data loader more workers.",
        Cause::Cpu => "Spread that work over more processes, or move it onto the GPU.",
        Cause::Io if evidence.read >= evidence.written => "Read ahead in the background, or from a faster disk.",
        Cause::Io => "Write in the background, or less often.",
        Cause::Waiting => "Find what it waits for: a sleep, a lock, the network or another task.",
        Cause::Startup => "Do more in each job, or prepare its data in a job with no GPU.",
        Cause::WindDown | Cause::Unclear => "Do the last steps in a job with no GPU.",
    }
}

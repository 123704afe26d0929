//! The kind and the fields of each record but the sample. Fields are only ever added at the end.
//!
//! Times are relative to `base`, the time of the chunk's latest clock record.

use super::wire::{WireReader, WireWriter};
use crate::{
    Clock, Column, Dropped, Edge, Event, EventKind, Fault, Gpu, Job, JobEnd, Loss, Mark, Metric, Origin, Owner,
    Process, Record, Role, Time, Unit, Watermark,
};

// Promised for good.
pub(super) const SAMPLES: u8 = 1;
const CLOCK: u8 = 2;
const ORIGIN: u8 = 3;
const GPU: u8 = 4;
const PROCESS: u8 = 5;
const COLUMN: u8 = 6;
const JOB: u8 = 7;
const BEGIN: u8 = 8;
const END: u8 = 9;
const LOSS: u8 = 10;
const WATERMARK: u8 = 11;
const FAULT: u8 = 12;
const RECOVERED: u8 = 13;
const XID: u8 = 14;
const JOB_END: u8 = 15;
const CLOSED: u8 = 16;

/// Writes the fields, and returns the kind.
pub(super) fn put(record: &Record<'_>, base: Time, out: &mut WireWriter<'_>) -> Option<u8> {
    Some(match record {
        Record::Sample(_) => return None,
        Record::Clock(clock) => {
            out.signed(clock.time.as_us())?;
            out.signed(clock.unix_us)?;
            CLOCK
        }
        Record::Origin(origin) => {
            [origin.source, origin.driver, origin.host, origin.job_id].iter().try_for_each(|text| out.text(text))?;
            out.unsigned(origin.replay)?;
            out.optional(origin.rank)?;
            put_flag(origin.is_unallocated, out)?;
            ORIGIN
        }
        Record::Gpu(gpu) => {
            out.unsigned(gpu.index)?;
            [gpu.uuid, gpu.name, gpu.bus_id].iter().try_for_each(|text| out.text(text))?;
            [gpu.parent.map(u32::from), gpu.instance, gpu.minor].iter().try_for_each(|&number| out.optional(number))?;
            put_flag(gpu.is_spare, out)?;
            GPU
        }
        Record::Process(process) => {
            out.unsigned(process.pid)?;
            out.optional(process.start)?;
            out.text(process.command)?;
            out.unsigned(process.role.code())?;
            let Owner { uid, user, label, job_id, container } = process.owner;
            let texts = [user, label, job_id, container];
            if uid.is_some() || texts.iter().any(|text| !text.is_empty()) {
                out.optional(uid)?;
                texts.iter().try_for_each(|text| out.text(text))?;
            }
            PROCESS
        }
        Record::Column(column) => {
            out.unsigned(column.metric.id())?;
            out.text(column.name)?;
            out.unsigned(column.unit.code())?;
            COLUMN
        }
        Record::Job(job) => {
            out.signed(job.start.since(base))?;
            out.unsigned(job.pid)?;
            out.text(job.command)?;
            if !job.name.is_empty() {
                out.text(job.name)?;
            }
            JOB
        }
        Record::Mark(mark) => {
            out.signed(mark.time.since(base))?;
            out.unsigned(mark.writer)?;
            out.unsigned(mark.id)?;
            out.text(mark.name)?;
            out.optional(mark.gpu)?;
            out.unsigned(mark.items)?;
            if mark.edge == Edge::Begin { BEGIN } else { END }
        }
        Record::Loss(loss) => {
            out.signed(loss.time.since(base))?;
            out.unsigned(loss.what.code())?;
            out.unsigned(loss.count)?;
            LOSS
        }
        Record::Watermark(watermark) => {
            out.signed(watermark.time.since(base))?;
            out.unsigned(watermark.gpu)?;
            WATERMARK
        }
        Record::Event(event) => {
            out.optional_signed(event.time.map(|time| time.since(base)))?;
            out.optional(event.gpu)?;
            put_event(event.kind, out)?
        }
    })
}

fn put_event(kind: EventKind, out: &mut WireWriter<'_>) -> Option<u8> {
    match kind {
        EventKind::Fault(fault) => out.unsigned(fault.code()).map(|()| FAULT),
        EventKind::Recovered => Some(RECOVERED),
        EventKind::Xid(number) => out.unsigned(number).map(|()| XID),
        EventKind::JobEnd(end) => {
            let fields = [end.exit_code.map(i64::from), end.cpu_us, end.peak_rss];
            fields.iter().try_for_each(|&number| out.optional_signed(number)).map(|()| JOB_END)
        }
        EventKind::Closed => Some(CLOSED),
    }
}

/// `None` if the fields are malformed; `Some(None)` for a record that only a later release understands.
pub(super) fn take<'a>(kind: u8, base: Time, input: &mut WireReader<'a>) -> Option<Option<Record<'a>>> {
    Some(Some(match kind {
        CLOCK => Record::Clock(Clock { time: Time::from_us(input.next()?), unix_us: input.next()? }),
        ORIGIN => Record::Origin(Origin {
            source: input.next()?,
            driver: input.next()?,
            host: input.next()?,
            job_id: input.next()?,
            replay: input.next()?,
            rank: input.next()?,
            is_unallocated: take_flag(input)?,
        }),
        GPU => Record::Gpu(Gpu {
            index: input.next()?,
            uuid: input.next()?,
            name: input.next()?,
            bus_id: input.next()?,
            parent: input.next()?,
            instance: input.next()?,
            minor: input.next()?,
            is_spare: take_flag(input)?,
        }),
        PROCESS => Record::Process(Process {
            pid: input.next()?,
            start: input.next()?,
            command: input.next()?,
            role: Role::from_code(input.next()?).unwrap_or(Role::Unknown),
            owner: if input.0.is_empty() { Owner::UNKNOWN } else { take_owner(input)? },
        }),
        COLUMN => Record::Column(Column {
            metric: Metric::from_id(input.next()?),
            name: input.next()?,
            unit: Unit::from_code(input.next()?).unwrap_or(Unit::Number),
        }),
        JOB => Record::Job(Job {
            start: base.plus(input.next()?),
            pid: input.next()?,
            command: input.next()?,
            name: if input.0.is_empty() { "" } else { input.next()? },
        }),
        BEGIN | END => Record::Mark(Mark {
            edge: if kind == BEGIN { Edge::Begin } else { Edge::End },
            time: base.plus(input.next()?),
            writer: input.next()?,
            id: input.next()?,
            name: input.next()?,
            gpu: input.next()?,
            items: input.next()?,
        }),
        LOSS => {
            let (time, what, count) = (base.plus(input.next()?), Dropped::from_code(input.next()?), input.next()?);
            return Some(what.map(|what| Record::Loss(Loss { time, what, count })));
        }
        WATERMARK => Record::Watermark(Watermark { time: base.plus(input.next()?), gpu: input.next()? }),
        FAULT..=CLOSED => Record::Event(Event {
            time: input.next::<Option<i64>>()?.map(|offset_us| base.plus(offset_us)),
            gpu: input.next()?,
            kind: take_event(kind, input)?,
        }),
        _ => return Some(None),
    }))
}

/// A flag at the end of a record, which is left out unless it is set.
fn put_flag(is_set: bool, out: &mut WireWriter<'_>) -> Option<()> {
    if is_set { out.unsigned(true) } else { Some(()) }
}

fn take_flag(input: &mut WireReader<'_>) -> Option<bool> {
    if input.0.is_empty() { Some(false) } else { input.next::<u8>().map(|byte| byte == 1) }
}

fn take_owner<'a>(input: &mut WireReader<'a>) -> Option<Owner<'a>> {
    Some(Owner {
        uid: input.next()?,
        user: input.next()?,
        label: input.next()?,
        job_id: input.next()?,
        container: input.next()?,
    })
}

fn take_event(kind: u8, input: &mut WireReader<'_>) -> Option<EventKind> {
    Some(match kind {
        FAULT => EventKind::Fault(Fault::from_code(input.next()?).unwrap_or(Fault::Lost)),
        RECOVERED => EventKind::Recovered,
        XID => EventKind::Xid(input.next()?),
        JOB_END => {
            EventKind::JobEnd(JobEnd { exit_code: input.next()?, cpu_us: input.next()?, peak_rss: input.next()? })
        }
        _ => EventKind::Closed,
    })
}

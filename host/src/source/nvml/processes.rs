//! The metrics of the processes on one GPU or MIG instance.

use gpulse_core::{Absence, Meaning, Metric, MetricSet};

use super::attribution::{Attribution, Trust};
use super::error::Error;
use super::gauges::Poll;
use super::link::Link;
use super::roster::{GpuProcess, Roster};
use super::scratch::Scratch;
use crate::source::{Lost, Output, Request};

/// In the order of [`GpuProcess::percents`].
const SHARES: [Metric; 2] = [Metric::PROCESS_SM_UTIL, Metric::PROCESS_MEM_UTIL];

/// The room that all GPUs share, since they are read one at a time.
pub(super) struct Room {
    pub(super) scratch: Scratch,
    pub(super) tenants: Vec<GpuProcess>,
}

pub(super) struct Processes {
    roster: Roster,
    pub(super) attribution: Attribution,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self { roster: Roster::new(), attribution: Attribution::new() }
    }

    pub(super) fn probe(&mut self, link: &Link<'_>, room: &mut Room, metric: Metric) -> Result<(), Error> {
        self.roster.list(link, &mut room.scratch, &mut room.tenants)?;
        if SHARES.contains(&metric) { self.attribution.probe(link) } else { Ok(()) }
    }

    pub(super) fn read(
        &mut self,
        link: &mut Link<'_>,
        room: &mut Room,
        poll: &mut Poll<'_>,
        request: &Request,
        out: &mut Output<'_>,
    ) -> Result<(), Lost> {
        let Room { scratch, tenants } = room;
        let mut wanted = request.polled & MetricSet::PROCESS;
        let listed = self.roster.list(link, scratch, tenants);
        if let Err(reason) = link.judge(listed)? {
            out.forget_processes(reason);
            for metric in wanted.iter() {
                out.value(metric, if SHARES.contains(&metric) { Meaning::Mean } else { Meaning::Point }, Err(reason));
            }
            return Ok(());
        }
        self.attribution.remember(tenants);
        let shares = wanted & MetricSet::of(&SHARES);
        let mut measured = Ok(true);
        if !shares.is_empty() {
            let result = self.attribution.measure(link, scratch, poll, request.clock, tenants);
            measured = link.judge(result)?;
        }
        match measured {
            Ok(false) => wanted = wanted - shares,
            Ok(true) if self.attribution.trust == Trust::Refuted => measured = Err(Absence::Unattributable),
            _ => {}
        }
        for (tenant, metric) in tenants.iter().flat_map(|tenant| wanted.iter().map(move |metric| (tenant, metric))) {
            let value = match SHARES.iter().position(|&share| share == metric) {
                Some(share) => measured.map(|_| i64::from(tenant.percents.unwrap_or_default()[share]) * 1000),
                // A driver that cannot match a container's pid finds no memory under it.
                None if tenant.bytes == Some(0) && self.attribution.trust != Trust::Earned => {
                    Err(Absence::Unattributable)
                }
                None => tenant.bytes.ok_or(Absence::NotAvailable),
            };
            out.process(tenant.pid, "", metric, value);
        }
        if !wanted.is_empty() {
            out.end_of_processes();
        }
        Ok(())
    }
}

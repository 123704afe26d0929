//! Summarises the recordings of different hosts apart, as on several threads, and puts the results together.

use super::Summarizer;
use super::offsets::Offsets;
use super::totals::Totals;

/// What a [`Summarizer`] has made of some of the inputs.
#[derive(Debug)]
pub struct SummaryPart(Totals);

impl Summarizer {
    /// Ends the inputs of one host, for another summarizer with the same options to [`append`](Self::append).
    #[doc(hidden)]
    pub fn into_part(mut self) -> SummaryPart {
        self.end_all();
        SummaryPart(self.totals)
    }

    /// Has the effect of reading the inputs of `part` next, and returns `true`.
    ///
    /// If they could bear on the earlier inputs, as when two hosts name one GPU, it does nothing and returns `false`.
    #[doc(hidden)]
    #[must_use]
    pub fn append(&mut self, SummaryPart(part): SummaryPart) -> bool {
        let is_apart = !self.input.has_begun && self.totals.is_apart_from(&part);
        if is_apart {
            self.end_recording();
            self.totals.append(part);
        }
        is_apart
    }
}

impl Totals {
    fn is_apart_from(&self, part: &Self) -> bool {
        let host = part.inputs.first().map_or("", |input| input.host());
        let is_of_another_host = part.inputs.iter().all(|input| input.host() == host)
            && self.inputs.last().is_none_or(|last| last.host() != host);
        is_of_another_host
            && part.ledger.is_none()
            && part.columns.locals.is_empty()
            && part.task_positions.keys().all(|task| !self.task_positions.contains_key(task))
            && self.registry.is_apart_from(&part.registry)
            && self.processes.has_room_for(&part.processes)
            && self.events.has_room_for(&part.events)
    }

    fn append(&mut self, part: Self) {
        let Self { inputs, registry, processes, events, tasks, task_positions, phases, losses, columns: _, ledger: _ } =
            part;
        let offsets = Offsets {
            inputs: self.inputs.len(),
            devices: self.registry.devices.len(),
            processes: self.processes.entries.len(),
            tasks: self.tasks.len(),
        };
        for mut input in inputs {
            input.devices.iter_mut().for_each(|(_, device)| *device += offsets.devices);
            self.inputs.push(input);
        }
        for mut task in tasks {
            task.input += offsets.inputs;
            self.tasks.push(task);
        }
        for mut table in phases {
            table.renumber(offsets.tasks, offsets.devices);
            self.phases.push(table);
        }
        self.task_positions.extend(task_positions.into_iter().map(|(key, task)| (key, task + offsets.tasks)));
        self.registry.append(registry, offsets);
        self.processes.append(processes, offsets);
        self.events.append(events, offsets);
        self.losses.merge(losses);
    }
}

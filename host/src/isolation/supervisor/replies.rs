//! What the supervisor makes of a worker's messages, and of its death.

use gpulse_core::{Fault, Gpu, Sink, Time};

use super::slot::{FIRST_BACKOFF_US, WorkerSlot};
use super::{Purpose, Supervisor};
use crate::isolation::merge::absence_for;
use crate::isolation::protocol::Reply;
use crate::sampler::{Scope, whole};
use crate::sys::Activity;
use crate::{Error, GpuInfo, Inventory, clock};

impl Supervisor {
    /// Takes one message from a slot's worker.
    pub(super) fn receive(&mut self, index: usize, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &mut self.slots[index].worker else { return };
        let Some(message) = worker.link.receive_bytes(&mut self.message) else {
            return self.handle_fault(index, Fault::Crashed, now, sink);
        };
        worker.was_heard(now);
        // JSON is ASCII at its start, and a frame is not.
        if !message[0].is_ascii() {
            self.decoder.feed(message, &mut self.merger.join(worker.started, sink));
            return sink.flush();
        }
        match serde_json::from_slice(message) {
            Ok(Reply::Ready { inventory, slots, chunk_period_us }) => {
                worker.is_ready = true;
                worker.chunk_period_us = chunk_period_us;
                self.handle_ready(index, inventory, slots, sink);
            }
            Ok(Reply::Flushed) => worker.flushes_pending = worker.flushes_pending.saturating_sub(1),
            Ok(Reply::Done) => _ = self.stop_worker(index, Activity::Idle),
            Ok(Reply::Failed(error)) => self.handle_failure(index, error, now, sink),
            Err(error) => self.handle_failure(index, Error::system("understand the worker", error), now, sink),
        }
    }

    fn handle_ready(&mut self, index: usize, mut inventory: Inventory, slots: usize, sink: &mut dyn Sink) {
        self.merger.set_driver_fault(None, sink);
        self.config.slots = Some(slots);
        for gpu in inventory.gpus.iter().filter(|gpu| gpu.parent.is_none()) {
            self.config.chosen.retain(|(chosen, uuid)| *chosen != gpu.index || !uuid.is_empty());
            if self.config.chosen.iter().all(|&(chosen, _)| chosen != gpu.index) {
                self.config.chosen.push((gpu.index, gpu.uuid.clone()));
            }
        }
        let is_missing = |gpu: &u16| inventory.gpus.iter().all(|found| found.index != *gpu);
        self.chosen_of(index).into_iter().filter(is_missing).for_each(|gpu| self.quarantine(gpu, Fault::Lost, sink));

        if inventory.gpus.is_empty() {
            self.stop_worker(index, Activity::Idle);
            if index > 0 {
                self.retry_later(index, clock::now());
            }
        }
        if let (Scope::AllBut(faulty), None | Some(Err(_))) = (&self.slots[index].scope, &self.status) {
            inventory.gpus.extend(faulty.iter().map(|&gpu| self.unreachable(gpu)));
            inventory.gpus.sort_by_key(|gpu| whole(gpu.index));
            self.status = Some(Ok(inventory));
        }
    }

    fn unreachable(&self, gpu: u16) -> GpuInfo {
        let mut info = GpuInfo::from(Gpu::new(gpu));
        info.set_support(|_| Err(absence_for(self.merger.fault_of(gpu).unwrap_or(Fault::Lost))));
        info
    }

    /// The GPUs that a slot has been known to read.
    fn chosen_of(&self, index: usize) -> Vec<u16> {
        self.config.chosen.iter().map(|&(gpu, _)| gpu).filter(|&gpu| self.slots[index].scope.contains(gpu)).collect()
    }

    /// Deals with a worker that says it cannot sample.
    fn handle_failure(&mut self, index: usize, error: Error, now: Time, sink: &mut dyn Sink) {
        self.stop_worker(index, Activity::Idle);
        self.chosen_of(index).into_iter().for_each(|gpu| self.merger.fail_gpu(gpu, Fault::Lost, sink));
        if matches!(self.status, Some(Ok(_))) || self.purpose == Purpose::Service {
            self.retry_later(index, now);
        }
        self.note_failure(error);
    }

    fn note_failure(&mut self, error: Error) {
        if !matches!(self.status, Some(Ok(_))) {
            self.status = Some(Err(error));
        }
    }

    /// Deals with a worker that has died or is stuck.
    pub(super) fn handle_fault(&mut self, index: usize, fault: Fault, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &self.slots[index].worker else { return };
        let activity = worker.activity();
        let age_us = now.since(worker.started);
        let was_ready = self.stop_worker(index, if fault == Fault::Hung { activity } else { Activity::Idle });
        match activity.gpu() {
            Some(gpu) if index == 0 && self.slots[0].scope.contains(gpu) => {
                self.quarantine(gpu, fault, sink);
                self.launch(0, now);
            }
            // It was killed from outside. Its successor finds the history in the driver's buffers.
            None if was_ready && (age_us > FIRST_BACKOFF_US || !self.slots[index].back_off.has_failed()) => {
                // This counts as a first failure, so one that soon follows is not retried at once.
                self.slots[index].back_off.reset();
                self.slots[index].back_off.next_wait_us();
                self.launch(index, now);
            }
            _ => {
                self.chosen_of(index).into_iter().for_each(|gpu| self.merger.fail_gpu(gpu, fault, sink));
                if index == 0 {
                    self.merger.set_driver_fault(Some(fault), sink);
                    self.note_failure(Error::unresponsive(match (fault, activity) {
                        (Fault::Hung, _) => "the GPU driver does not answer",
                        (_, Activity::Idle) => "the worker process ended before it had loaded the GPU driver",
                        _ => "the GPU driver's library crashed as it started",
                    }));
                }
                self.retry_later(index, now);
            }
        }
    }

    /// Ends a worker that has not finished in time. One that is only slow is at no fault.
    pub(super) fn abandon(&mut self, index: usize, sink: &mut dyn Sink) {
        let Some(worker) = &self.slots[index].worker else { return };
        let activity = worker.activity();
        if worker.is_blocked(clock::now()) {
            match activity.gpu() {
                Some(gpu) => self.merger.fail_gpu(gpu, Fault::Hung, sink),
                None => self.merger.set_driver_fault(Some(Fault::Hung), sink),
            }
        }
        self.stop_worker(index, activity);
        self.note_failure(Error::unresponsive("the GPU driver does not answer in time"));
    }

    /// Records a GPU's fault, and moves it from the first slot to one of its own.
    fn quarantine(&mut self, gpu: u16, fault: Fault, sink: &mut dyn Sink) {
        self.merger.fail_gpu(gpu, fault, sink);
        if let Scope::AllBut(faulty) = &mut self.slots[0].scope
            && !faulty.contains(&gpu)
        {
            faulty.push(gpu);
            self.slots.push(WorkerSlot::new(Scope::Only(gpu)));
            self.retry_later(self.slots.len() - 1, clock::now());
        }
    }
}

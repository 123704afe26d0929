//! What the supervisor makes of a worker's messages, and of its death.

use gpulse_core::{Fault, Gpu, Sink, Time};

use super::{FIRST_BACKOFF_US, Post, Purpose, Supervisor, stream};
use crate::sampler::{Scope, whole};
use crate::worker::{Activity, Reply};
use crate::{Error, GpuInfo, Inventory, clock};

impl Supervisor {
    /// Takes one message from a post's worker.
    pub(super) fn receive(&mut self, place: usize, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &mut self.posts[place].worker else { return };
        let Some(message) = worker.link.receive_bytes(&mut self.message) else {
            return self.blame(place, Fault::Crashed, now, sink);
        };
        worker.was_heard(now);
        // JSON is ASCII at its start, and a frame is not.
        if !message[0].is_ascii() {
            self.decoder.feed(message, &mut self.stream.join(worker.started, sink));
            return sink.flush();
        }
        match serde_json::from_slice(message) {
            Ok(Reply::Ready { inventory, slots, beat_us }) => {
                (worker.is_ready, worker.beat_us) = (true, beat_us);
                self.welcome(place, inventory, slots, sink);
            }
            Ok(Reply::Flushed) => worker.flushes_owed = worker.flushes_owed.saturating_sub(1),
            Ok(Reply::Done) => _ = self.dismiss(place, Activity::Idle),
            Ok(Reply::Failed(error)) => self.fail(place, error, now, sink),
            Err(error) => self.fail(place, Error::system("understand the worker", error), now, sink),
        }
    }

    fn welcome(&mut self, place: usize, mut inventory: Inventory, slots: usize, sink: &mut dyn Sink) {
        self.stream.set_driver_fault(None, sink);
        self.orders.slots = Some(slots);
        for gpu in inventory.gpus.iter().filter(|gpu| gpu.parent.is_none()) {
            self.orders.chosen.retain(|(index, uuid)| *index != gpu.index || !uuid.is_empty());
            if self.orders.chosen.iter().all(|&(index, _)| index != gpu.index) {
                self.orders.chosen.push((gpu.index, gpu.uuid.clone()));
            }
        }
        let is_missing = |gpu: &u16| inventory.gpus.iter().all(|found| found.index != *gpu);
        self.chosen_of(place).into_iter().filter(is_missing).for_each(|gpu| self.quarantine(gpu, Fault::Lost, sink));

        if inventory.gpus.is_empty() {
            self.dismiss(place, Activity::Idle);
            if place > 0 {
                self.retry_later(place, clock::now());
            }
        }
        if let (Scope::AllBut(faulty), None | Some(Err(_))) = (&self.posts[place].scope, &self.status) {
            inventory.gpus.extend(faulty.iter().map(|&gpu| self.unreachable(gpu)));
            inventory.gpus.sort_by_key(|gpu| whole(gpu.index));
            self.status = Some(Ok(inventory));
        }
    }

    fn unreachable(&self, gpu: u16) -> GpuInfo {
        let mut info = GpuInfo::from(Gpu::new(gpu));
        info.set_support(|_| Err(stream::absence_for(self.stream.fault_of(gpu).unwrap_or(Fault::Lost))));
        info
    }

    /// The GPUs that a post has been known to read.
    fn chosen_of(&self, place: usize) -> Vec<u16> {
        self.orders
            .chosen
            .iter()
            .map(|&(index, _)| index)
            .filter(|&gpu| self.posts[place].scope.contains(gpu))
            .collect()
    }

    /// Deals with a worker that says it cannot sample.
    fn fail(&mut self, place: usize, error: Error, now: Time, sink: &mut dyn Sink) {
        self.dismiss(place, Activity::Idle);
        self.chosen_of(place).into_iter().for_each(|gpu| self.stream.fail_gpu(gpu, Fault::Lost, sink));
        if matches!(self.status, Some(Ok(_))) || self.purpose == Purpose::Service {
            self.retry_later(place, now);
        }
        self.note_failure(error);
    }

    fn note_failure(&mut self, error: Error) {
        if !matches!(self.status, Some(Ok(_))) {
            self.status = Some(Err(error));
        }
    }

    /// Deals with a worker that has died or is stuck.
    pub(super) fn blame(&mut self, place: usize, fault: Fault, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &self.posts[place].worker else { return };
        let (activity, age_us) = (worker.activity(), now.since(worker.started));
        let was_ready = self.dismiss(place, if fault == Fault::Hung { activity } else { Activity::Idle });
        match activity.gpu() {
            Some(gpu) if place == 0 && self.posts[0].scope.contains(gpu) => {
                self.quarantine(gpu, fault, sink);
                self.launch(0, now);
            }
            // It was killed from outside. Its successor finds the history in the driver's buffers.
            None if was_ready && (age_us > FIRST_BACKOFF_US || self.posts[place].backoff_us == 0) => {
                self.posts[place].backoff_us = FIRST_BACKOFF_US;
                self.launch(place, now);
            }
            _ => {
                self.chosen_of(place).into_iter().for_each(|gpu| self.stream.fail_gpu(gpu, fault, sink));
                if place == 0 {
                    self.stream.set_driver_fault(Some(fault), sink);
                    self.note_failure(Error::unresponsive(match (fault, activity) {
                        (Fault::Hung, _) => "the GPU driver does not answer",
                        (_, Activity::Idle) => "the worker process ended before it had loaded the GPU driver",
                        _ => "the GPU driver's library crashed as it started",
                    }));
                }
                self.retry_later(place, now);
            }
        }
    }

    /// Records a GPU's fault, and moves it from the first post to one of its own.
    fn quarantine(&mut self, gpu: u16, fault: Fault, sink: &mut dyn Sink) {
        self.stream.fail_gpu(gpu, fault, sink);
        if let Scope::AllBut(faulty) = &mut self.posts[0].scope
            && !faulty.contains(&gpu)
        {
            faulty.push(gpu);
            self.posts.push(Post::new(Scope::Only(gpu)));
            self.retry_later(self.posts.len() - 1, clock::now());
        }
    }
}

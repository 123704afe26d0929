//! A seeded simulation of a program, the power that it draws, and a sensor.

use gpulse_core::phase::{Estimate, Filter, MarkSlot, Meter, NameSlot, Response, Sensor, SetSlot, Slots, fit_cells};
use gpulse_core::{Meaning, Time};

pub(crate) const H100: &str = "NVIDIA H100 80GB HBM3";
/// Four workloads, as on an H100: their watts, and their lengths in a loop.
pub(crate) const WORK: [(f64, f64); 4] = [(360.0, 1.0), (620.0, 1.6), (333.0, 0.8), (125.0, 0.6)];
/// The power before and after a program.
const OTHER_WORK_W: f64 = 355.0;

pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        low + (high - low) * (mixed >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// How power is sampled.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub(crate) gpu: &'static str,
    pub(crate) meaning: Meaning,
    pub(crate) filter: Filter,
    pub(crate) filter_ms: f64,
    pub(crate) delay_ms: f64,
    /// The time between readings of the sensor.
    pub(crate) period_ms: f64,
    /// If the latest reading is polled, the time between polls.
    pub(crate) poll_ms: Option<f64>,
    pub(crate) noise_w: f64,
    /// The share of the samples that are stamped a few milliseconds late.
    pub(crate) late: f64,
}

pub(crate) const BUFFER: Probe = Probe {
    gpu: H100,
    meaning: Meaning::Filtered,
    filter: Filter::LowPass,
    filter_ms: 14.0,
    delay_ms: 3.8,
    period_ms: 20.0,
    poll_ms: None,
    noise_w: 5.0,
    late: 0.1,
};

/// The capacities of a meter, and how late its power comes.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) sets: usize,
    pub(crate) marks: usize,
    pub(crate) power_lag_us: i64,
}

pub(crate) const ROOMY: Room = Room { sets: 64, marks: 16_384, power_lag_us: 0 };

pub(crate) struct Program {
    pub(crate) random: Random,
    /// From each time on, these watts.
    power: Vec<(i64, f64)>,
    /// Time, name, and whether it begins.
    marks: Vec<(i64, u16, bool)>,
    open: Vec<u32>,
    /// The true energy of each name.
    pub(crate) truth_j: Vec<f64>,
    now_us: i64,
}

impl Program {
    /// A program that starts after 200 ms of other work.
    pub(crate) fn new(seed: u64) -> Self {
        let (power, marks, open, truth_j) = Default::default();
        let mut program = Self { random: Random(seed), power, marks, open, truth_j, now_us: 0 };
        program.work(200.0, OTHER_WORK_W);
        program
    }

    /// Eight seconds of the four workloads in a fixed order, with 3% of jitter. `phase` runs each.
    pub(crate) fn looping(seed: u64, ms: f64, mut phase: impl FnMut(&mut Self, u16, f64, f64)) -> Self {
        let mut program = Self::new(seed);
        let ms = ms * program.random.between(0.9, 1.1);
        while program.now_us < 8_200_000 {
            for (name, (watts, length)) in (0..).zip(WORK) {
                let ms = ms * length * program.random.between(0.97, 1.03);
                phase(&mut program, name, ms, watts);
            }
        }
        program
    }

    /// The four workloads in a fixed order, each for exactly a quarter of `period_ms`.
    pub(crate) fn locked(seed: u64, period_ms: f64) -> Self {
        Self::looping(seed, period_ms, |program, name, _, watts| program.phase(name, period_ms / 4.0, watts))
    }

    /// Eight seconds of the four workloads in a random order and of random lengths.
    pub(crate) fn shuffled(seed: u64, ms: f64) -> Self {
        let mut program = Self::new(seed);
        while program.now_us < 8_200_000 || program.truth_j.iter().filter(|&&j| j > 0.0).count() < WORK.len() {
            let (name, ms) = (program.random.between(0.0, 4.0) as u16, ms * program.random.between(0.5, 1.5));
            program.phase(name, ms, WORK[usize::from(name)].0);
        }
        program
    }

    /// Fifteen seconds of a training loop: forward, backward and a brief optimizer, in steps of about `step_ms`.
    ///
    /// Each phase is a fixed series of kernels that differ in power. A step's length varies by `jitter`, as a share.
    pub(crate) fn training(seed: u64, step_ms: f64, jitter: f64) -> Self {
        let mut program = Self::new(seed);
        let random = &mut program.random;
        let (forward, optimizer) = (random.between(0.3, 0.4), random.between(0.02, 0.1));
        let phases = [forward, 1.0 - forward - optimizer, optimizer].map(|share| {
            let (watts, kernels) = (random.between(300.0, 600.0), (share * step_ms / 3.0).ceil());
            let kernel = |_| (share * step_ms / kernels, watts * random.between(0.8, 1.2));
            (0..kernels as u32).map(kernel).collect::<Vec<_>>()
        });
        while program.now_us < 15_200_000 {
            let pace = program.random.between(1.0 - jitter, 1.0 + jitter);
            for (name, kernels) in (0..).zip(&phases) {
                program.begin(name);
                for (ms, watts) in kernels {
                    let watts = watts * program.random.between(0.95, 1.05);
                    program.work(ms * pace, watts);
                }
                program.end(name);
            }
        }
        program
    }

    pub(crate) fn phase(&mut self, name: u16, ms: f64, watts: f64) {
        self.begin(name);
        self.work(ms, watts);
        self.end(name);
    }

    pub(crate) fn begin(&mut self, name: u16) {
        let names = self.open.len().max(usize::from(name) + 1);
        self.open.resize(names, 0);
        self.truth_j.resize(names, 0.0);
        self.open[usize::from(name)] += 1;
        self.marks.push((self.now_us, name, true));
    }

    pub(crate) fn end(&mut self, name: u16) {
        self.open[usize::from(name)] -= 1;
        self.marks.push((self.now_us, name, false));
    }

    pub(crate) fn work(&mut self, ms: f64, watts: f64) {
        let us = (ms * 1e3).round() as i64;
        self.power.push((self.now_us, watts));
        self.now_us += us;
        for (truth_j, _) in self.truth_j.iter_mut().zip(&self.open).filter(|(_, open)| **open > 0) {
            *truth_j += watts * us as f64 * 1e-6;
        }
    }

    /// Stamps and milliwatts, until 200 ms of other work after the end.
    pub(crate) fn samples(&mut self, probe: Probe) -> Vec<(i64, i64)> {
        let (end_us, start) = (self.now_us + 200_000, self.random.between(0.0, 1.0));
        let mut readings = Vec::new();
        for turn in 0..(end_us as f64 / probe.period_ms / 1e3) as i64 {
            let read_us = (((start + turn as f64) * probe.period_ms + self.random.between(-0.6, 0.6)) * 1e3) as i64;
            let is_late = self.random.between(0.0, 1.0) < probe.late;
            let delay_ms = probe.delay_ms + if is_late { self.random.between(2.5, 6.0) } else { 0.0 };
            let watts = self.filtered_w(probe, read_us) + probe.noise_w * self.random.between(-1.7, 1.7);
            readings.push((read_us + (delay_ms * 1e3) as i64, (watts * 1e3) as i64));
        }
        let Some(poll_ms) = probe.poll_ms else { return readings };
        // A poller sleeps between polls, so it drifts against the sensor.
        let first_us = (self.random.between(0.0, poll_ms) * 1e3) as i64;
        let next = |time_us: &i64| Some(time_us + ((poll_ms + self.random.between(0.05, 0.3)) * 1e3) as i64);
        let latest = |time_us| Some((time_us, readings[..readings.partition_point(|it| it.0 <= time_us)].last()?.1));
        std::iter::successors(Some(first_us), next).take_while(|&time_us| time_us < end_us).filter_map(latest).collect()
    }

    /// What the probe's filter makes of the power up to `read_us`.
    fn filtered_w(&self, probe: Probe, read_us: i64) -> f64 {
        let changes = &self.power[..self.power.partition_point(|&(time_us, _)| time_us < read_us)];
        let after_end = (read_us > self.now_us).then_some((self.now_us, OTHER_WORK_W));
        let (mut watts, mut older) = (0.0, 1.0);
        for (time_us, level_w) in after_end.into_iter().chain(changes.iter().rev().copied()) {
            let widths = (read_us - time_us) as f64 / probe.filter_ms / 1e3;
            let share = if probe.filter == Filter::LowPass { (-widths).exp() } else { (1.0 - widths).max(0.0) };
            watts += level_w * (std::mem::replace(&mut older, share) - share);
            if older < 1e-4 {
                break;
            }
        }
        watts + older * OTHER_WORK_W
    }

    pub(crate) fn measure(&mut self, probe: Probe) -> Outcome {
        let samples = self.samples(probe);
        self.measure_in(ROOMY, Sensor::of(probe.gpu, probe.meaning), &samples)
    }

    pub(crate) fn measure_in(&self, room: Room, sensor: Sensor, samples: &[(i64, i64)]) -> Outcome {
        let slots = Slots {
            names: &mut vec![NameSlot::default(); self.open.len()],
            sets: &mut vec![SetSlot::default(); room.sets],
            cells: &mut vec![f32::NAN; fit_cells(room.sets)],
            marks: &mut vec![MarkSlot::default(); room.marks],
        };
        let mut meter = Meter::new(sensor, slots);
        let mut samples = samples.iter().peekable();
        for &(time_us, name, begins) in &self.marks {
            while let Some(&(stamp_us, mw)) = samples.next_if(|(stamp_us, _)| stamp_us + room.power_lag_us < time_us) {
                meter.power(Time::from_us(stamp_us), Ok(mw));
            }
            let time = Time::from_us(time_us);
            if begins { meter.begin(time, name) } else { meter.end(time, name) }.unwrap();
        }
        samples.for_each(|&(stamp_us, mw)| meter.power(Time::from_us(stamp_us), Ok(mw)));
        meter.finish();
        let names: Vec<_> = (0..self.open.len()).map(|name| meter.estimate(Some(name as u16)).unwrap()).collect();
        let unmarked = meter.estimate(None).unwrap();
        for it in names.iter().chain([&unmarked]) {
            assert!([it.energy_j, it.error_j].iter().all(|j| j.is_finite() && *j >= 0.0), "{it:?}");
        }
        Outcome {
            names,
            unmarked,
            truth_j: self.truth_j.clone(),
            clock_offset_us: meter.clock_offset_us(),
            response: meter.response(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) names: Vec<Estimate>,
    pub(crate) unmarked: Estimate,
    pub(crate) truth_j: Vec<f64>,
    pub(crate) clock_offset_us: Option<i64>,
    pub(crate) response: Option<Response>,
}

impl Outcome {
    pub(crate) fn only(self, name: usize) -> Self {
        Self { names: vec![self.names[name]], truth_j: vec![self.truth_j[name]], ..self }
    }
}

/// How some outcomes compare with the truth, over all their names. Errors and bounds are shares of the truth.
#[derive(Debug)]
pub(crate) struct Score {
    pub(crate) error: f64,
    pub(crate) median_bound: f64,
    /// The share of the names whose bound holds.
    pub(crate) held: f64,
}

impl Score {
    /// Scores `case` with twelve seeds. The error is that of all the energy, so that a small name does not swamp it.
    pub(crate) fn of(case: impl Fn(u64) -> Outcome) -> Self {
        let pairs = |outcome: Outcome| outcome.names.into_iter().zip(outcome.truth_j);
        let names: Vec<_> = (1..=12).map(case).flat_map(pairs).filter(|(_, truth_j)| *truth_j > 0.0).collect();
        let miss_j = |(found, truth_j): &(Estimate, f64)| (found.energy_j - truth_j).abs();
        let mut bounds: Vec<_> = names.iter().map(|(found, truth_j)| found.error_j / truth_j).collect();
        bounds.sort_by(f64::total_cmp);
        Self {
            error: names.iter().map(miss_j).sum::<f64>() / names.iter().map(|(_, truth_j)| truth_j).sum::<f64>(),
            median_bound: bounds[bounds.len() / 2],
            held: names.iter().filter(|name| miss_j(name) <= name.0.error_j).count() as f64 / names.len() as f64,
        }
    }

    /// Asserts that nine bounds in ten hold, and that nothing is over its limit.
    #[track_caller]
    pub(crate) fn expect(&self, case: &str, error: f64, median_bound: f64) {
        self.expect_held(case, 0.9);
        assert!(self.error <= error && self.median_bound <= median_bound, "{case}: {self:?}");
    }

    /// Prints the score, for `--nocapture`, and asserts that this share of the bounds hold.
    #[track_caller]
    pub(crate) fn expect_held(&self, case: &str, share: f64) {
        let [error, bound, held] = [self.error, self.median_bound, self.held].map(|share| share * 100.0);
        println!("{case:50} error {error:5.1}%  median bound {bound:5.1}%  bounds hold {held:3.0}%");
        assert!(self.held >= share, "{case}: {self:?}");
    }
}

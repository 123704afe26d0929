//! Writes synthetic recordings, with the series and the rates of a default one, for `tests/bench/report-scale`.
//!
//! Usage: `synthetic_recordings FOLDER nodes|rotated FILES SECONDS GPUS`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;

use gpulse_core::codec::{HEADER, MAX_FRAME, Writer};
use gpulse_core::{
    Clock, Event, EventKind, Gpu, Job, JobEnd, Meaning, Metric, Origin, Process, Record, Role, SECOND, Sample, Series,
    Sink, Time, Watermark,
};

const EPOCH_US: i64 = 1_798_192_000 * SECOND;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, shape, files, seconds, gpus] = arguments.as_slice() else {
        return Err("usage: synthetic_recordings FOLDER nodes|rotated FILES SECONDS GPUS".into());
    };
    let (files, seconds, gpus): (i64, i64, u16) = (files.parse()?, seconds.parse()?, gpus.parse()?);
    for number in 0..files {
        let mut file = BufWriter::new(File::create(format!("{folder}/{number:04}.gpulse"))?);
        file.write_all(&HEADER)?;
        let mut writer = Writer::new([0; MAX_FRAME], |frame: &[u8]| file.write_all(frame).expect("the disk has room"));
        let (node, start) = if shape == "rotated" { (0, number * seconds) } else { (number, 0) };
        record(&mut writer, node, start..start + seconds, gpus, shape != "rotated");
        file.flush()?;
    }
    Ok(())
}

fn record(sink: &mut impl Sink, node: i64, seconds: Range<i64>, gpus: u16, has_job: bool) {
    let at = |second: i64| Time::from_us(second * SECOND);
    let mut noise = Noise(node as u64 + 1);
    for second in seconds.clone() {
        sink.record(Record::Clock(Clock { time: at(second), unix_us: EPOCH_US + second * SECOND }));
        if (second - seconds.start) % 30 == 0 {
            declare(sink, node, gpus, has_job);
        }
        (0..gpus).for_each(|gpu| tick(sink, second, gpu, &mut noise));
        sink.flush();
    }
    let mut end = JobEnd::default();
    end.exit_code = Some(0);
    for kind in has_job.then_some(EventKind::JobEnd(end)).into_iter().chain([EventKind::Closed]) {
        sink.record(Record::Event(Event::new(at(seconds.end - 1), None, kind)));
    }
    sink.flush();
}

fn declare(sink: &mut impl Sink, node: i64, gpus: u16, has_job: bool) {
    let host = format!("node{node:04}");
    let mut origin = Origin::new("synthetic");
    (origin.host, origin.rank) = (&host, has_job.then_some(node as u32));
    sink.record(Record::Origin(origin));
    if has_job {
        sink.record(Record::Job(Job::new(Time::ZERO, 1000, "python train.py")));
    }
    for index in 0..gpus {
        let (uuid, mut gpu) = (format!("GPU-{host}-{index}"), Gpu::new(index));
        (gpu.uuid, gpu.name) = (&uuid, "Synthetic GPU");
        sink.record(Record::Gpu(gpu));
        let mut process = Process::new(1000 + u32::from(index), "python3");
        process.role = if has_job { Role::Job } else { Role::Unknown };
        sink.record(Record::Process(process));
    }
}

/// One second of a GPU: what is polled, and what is drained from the driver's buffers.
fn tick(sink: &mut impl Sink, second: i64, gpu: u16, noise: &mut Noise) {
    let now = Time::from_us(second * SECOND);
    let mut put = |time, series, value| sink.sample(Sample::new(time, series, Ok(value)));
    for back in (0..50).rev() {
        let time = now.plus(noise.below(200) - 200 - back * 20_000);
        put(time, Series::new(gpu, Metric::POWER, Meaning::Filtered), 450_000 + noise.below(100_000));
    }
    for metric in [Metric::GPU_UTIL, Metric::MEM_UTIL].into_iter().filter(|_| second % 10 == 9) {
        for back in (0..50).rev() {
            put(now.plus(-back * 200_000), Series::new(gpu, metric, Meaning::Mean), (80 + noise.below(20)) * 1000);
        }
    }
    for (metric, value) in [
        (Metric::MEM_USED, 20 << 30),
        (Metric::MEM_FREE, 60 << 30),
        (Metric::TEMPERATURE, (60 + noise.below(4)) * 1000),
        (Metric::MEM_TEMPERATURE, (70 + noise.below(4)) * 1000),
        (Metric::SM_CLOCK, 1_980_000),
        (Metric::MEM_CLOCK, 2_619_000),
        (Metric::GRAPHICS_CLOCK, 1_980_000),
        (Metric::THROTTLE_REASONS, 0),
        (Metric::PSTATE, 0),
        (Metric::ENC_UTIL, 0),
        (Metric::DEC_UTIL, 0),
    ] {
        put(now, Series::new(gpu, metric, Meaning::Point), value);
    }
    put(now, Series::new(gpu, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(1000 + u32::from(gpu)), 20 << 30);
    sink.record(Record::Watermark(Watermark { gpu, time: now.plus(-11 * SECOND) }));
}

/// A xorshift generator.
struct Noise(u64);

impl Noise {
    fn below(&mut self, limit: i64) -> i64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 1) as i64 % limit
    }
}

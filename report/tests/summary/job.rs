//! What is charged to a job.

use gpulse_core::{Absence, Meaning, Metric, Origin, Record, Role, Sample, Series, Sink, Watermark};

use crate::stream::*;
use crate::{assert_near, finding, kinds, screen};

#[test]
fn a_job_is_charged_for_its_own_gpu_without_lead_and_tail() {
    let mut stream = Stream::of(2);
    for second in 0..=60 {
        let is_working = (21..=55).contains(&second);
        stream.tick(second, 0, if is_working { BUSY } else { IDLE });
        stream.tick(second, 1, BUSY);
        stream.process(second, 1, STRANGER, 9 * GIB, 90);
        match second {
            5 => stream.start_job(5.0, 614),
            6..=55 => {
                stream.process(second, 0, TRAINER, if is_working { 20 * GIB } else { GIB }, 95 * i64::from(is_working))
            }
            _ => {}
        }
        if second == 55 {
            stream.end_job(55.0, 0);
        }
    }
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((job.gpus_used, job.exit_code, job.wall_s, job.peak_mem_used), (Some(1), Some(0), 50.0, Some(20 * GIB)));
    assert_near(job.energy_j, 15.0 * 100.0 + 35.0 * 500.0, 5.0);
    assert_near(summary.gpus[0].energy_j, 25.0 * 100.0 + 35.0 * 500.0, 5.0);
    assert_eq!((summary.processes.len(), summary.processes[0].pid, summary.other_processes[0].pid), (1, 614, 77));
    assert_near(finding(&summary, "idle").value, 31.0, 0.01);
    assert_eq!((kinds(&summary), finding(&summary, "unused").gpu), (vec!["unused", "startup", "idle"], Some(1)));
    insta::assert_snapshot!(screen(&summary));
    insta::assert_snapshot!("json", summary.to_json());
}

#[test]
fn a_shared_gpu_is_split_by_sm_use() {
    let mut stream = Stream::of(1);
    stream.start_job(0.0, 614);
    for second in 0..=20 {
        stream.tick(second, 0, BUSY);
        stream.process(second, 0, TRAINER, 12 * GIB, 60);
        stream.process(second, 0, STRANGER, 8 * GIB, 20);
    }
    stream.end_job(20.0, 0);
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((job.energy_j, job.estimated_energy_share_j), (Some(10_000.0), Some(7500.0)));
    assert_eq!((job.peak_mem_used, job.mean_sm_util), (Some(12 * GIB), Some(60.0)));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn memory_that_moves_between_processes_makes_no_false_peak() {
    let mut stream = Stream::of(1);
    stream.start_job(0.0, 614);
    for (second, first, other) in [(0, 1, 9), (1, 9, 1), (2, 5, 6), (3, 1, 1)] {
        stream.process(second, 0, TRAINER, first * GIB, 0);
        stream.process(second, 0, (615, "worker", Role::Job), other * GIB, 0);
    }
    assert_eq!(stream.finish().job.unwrap().peak_mem_used, Some(11 * GIB));
}

fn ten_seconds(state: State, mut each_second: impl FnMut(&mut Stream, i32)) -> gpulse_report::Summary {
    let mut stream = Stream::of(1);
    stream.start_job(0.0, 614);
    for second in 0..=10 {
        stream.tick(second, 0, state);
        each_second(&mut stream, second);
    }
    stream.end_job(10.0, 0);
    stream.finish()
}

#[test]
fn hidden_processes_are_not_taken_for_none() {
    let foreign_pid =
        ten_seconds(BUSY, |stream, second| stream.process(second, 0, (31_337, "", Role::Unknown), GIB, 90));
    let refused = ten_seconds(IDLE, |stream, second| {
        stream.value(second, 0, Metric::PROCESS_MEM_USED, Err(Absence::Unattributable))
    });
    let empty_list = ten_seconds(BUSY, |_, _| {});
    for summary in [&foreign_pid, &refused, &empty_list] {
        let job = summary.job.as_ref().unwrap();
        assert_eq!((job.gpus_used, job.peak_mem_used, job.energy_j), (None, None, summary.gpus[0].energy_j));
        assert!(finding(summary, "cannot_attribute").text.contains("cannot attribute"));
    }
    insta::assert_snapshot!(screen(&foreign_pid));
}

#[test]
fn a_job_that_stays_on_the_cpu_is_charged_nothing() {
    let beside_another = ten_seconds(BUSY, |stream, second| stream.process(second, 0, STRANGER, GIB, 90));
    for summary in [ten_seconds(IDLE, |_, _| {}), beside_another] {
        let job = summary.job.as_ref().unwrap();
        assert_eq!((job.gpus_used, job.energy_j, kinds(&summary)), (Some(0), Some(0.0), vec!["no_gpu_used"]));
    }
}

#[test]
fn a_job_of_200_ms_has_energy_and_no_verdict() {
    let mut stream = Stream::of(1);
    stream.tick(0, 0, IDLE);
    stream.start_job(0.003, 614);
    stream.end_job(0.203, 3);
    for step in 1..=11 {
        let series = Series::new(0, Metric::POWER, Meaning::Filtered);
        stream.summarizer.sample(Sample::new(stream.at(f64::from(step) / 50.0), series, Ok(100_000)));
    }
    for (metric, value) in [(Metric::GPU_UTIL, 0), (Metric::MEM_USED, 0), (Metric::TEMPERATURE, 37_000)] {
        stream.value(0.22, 0, metric, Ok(value));
    }
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((job.energy_j, job.gpus_used, job.exit_code), (Some(20.0), None, Some(3)));
    assert_eq!(kinds(&summary), ["cannot_attribute"]);
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_job_with_no_gpu_still_has_its_times() {
    let mut stream = Stream::of(0);
    stream.start_job(0.0, 614);
    stream.end_job(4.0, 0);
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((job.gpus_used, job.energy_j, summary.duration_s), (None, None, Some(4.0)));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_job_whose_first_declaration_was_lost_keeps_its_first_half_minute() {
    let mut stream = Stream::of(1);
    for second in 0..=40 {
        stream.tick(second, 0, BUSY);
        stream.process(second, 0, TRAINER, GIB, 90);
        if second == 30 {
            stream.start_job(0.1, 614);
        }
    }
    assert_near(stream.finish().job.unwrap().energy_j, 20_000.0, 60.0);
}

#[test]
fn a_replay_says_so_first() {
    let mut origin = Origin::new("nvml");
    origin.replay = true;
    let summary = ten_seconds(BUSY, |stream, _| stream.record(Record::Origin(origin)));
    assert!(summary.replay && screen(&summary).starts_with("REPLAY"));
}

#[test]
fn a_job_that_is_declared_only_after_its_end_pairs_with_it() {
    let mut stream = Stream::of(1);
    for second in 0..=6 {
        stream.tick(second, 0, BUSY);
        stream.process(second, 0, TRAINER, GIB, 90);
        if second == 3 {
            stream.end_job(3.0, 7);
        }
    }
    stream.start_job(0.0, 614);
    let job = stream.finish().job.unwrap();
    assert_eq!((job.exit_code, job.wall_s, job.energy_j, job.peak_mem_used), (Some(7), 3.0, Some(1500.0), Some(GIB)));
}

#[test]
fn a_driver_that_starts_late_leaves_time_uncovered_and_the_mean_power_true() {
    let mut stream = Stream::of(1);
    stream.start_job(0.0, 614);
    for second in 8..=16 {
        stream.value(second, 0, Metric::POWER, Ok(300_000));
        stream.process(second, 0, TRAINER, GIB, 90);
    }
    stream.end_job(16.0, 0);
    let summary = stream.finish();
    assert_eq!((finding(&summary, "uncovered").value, summary.job.as_ref().unwrap().mean_w), (Some(8.0), Some(300.0)));
}

#[test]
fn a_process_s_first_mean_covers_the_window_before_it() {
    let mut stream = Stream::of(1);
    stream.tick(0, 0, BUSY);
    stream.start_job(0.0, 614);
    let mut process = gpulse_core::Process::new(614, "python3");
    process.role = Role::Job;
    stream.record(Record::Process(process));
    for seconds in [2.0, 4.0] {
        let series = Series::new(0, Metric::PROCESS_SM_UTIL, Meaning::Mean).of_process(614);
        stream.summarizer.sample(Sample::new(stream.at(seconds), series, Ok(90_000)));
    }
    stream.end_job(4.0, 0);
    let summary = stream.finish();
    assert_eq!(
        (summary.job.unwrap().mean_sm_util, summary.processes[0].metrics.get("sm_util").unwrap().count),
        (Some(90.0), 2)
    );
}

#[test]
fn idle_time_with_no_power_has_no_energy() {
    for (outage, expected_j) in [(0..0, Some(4000.0)), (20..35, None)] {
        let mut stream = Stream::of(1);
        stream.start_job(0.0, 614);
        for second in 0..=40 {
            stream.value(second, 0, Metric::GPU_UTIL, Ok(0));
            stream.value(
                second,
                0,
                Metric::POWER,
                if outage.contains(&second) { Err(Absence::Failed) } else { Ok(100_000) },
            );
            stream.process(second, 0, TRAINER, GIB, 0);
            stream.record(Record::Watermark(Watermark { gpu: 0, time: stream.at(second.into()) }));
        }
        stream.end_job(40.0, 0);
        let idle = stream.finish().gpus.remove(0).job.unwrap().idle.unwrap();
        assert_eq!((idle.seconds, idle.energy_j), (40.0, expected_j));
    }
}

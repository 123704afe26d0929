//! How a GPU was used, on hardware of several kinds.

use gpulse_core::{Absence, Metric, throttle};

use crate::stream::*;
use crate::{assert_near, finding, kinds, screen};

#[test]
fn a_healthy_run_has_no_findings() {
    let mut stream = Stream::of(1);
    (0..=30).for_each(|second| stream.tick(second, 0, BUSY));
    let summary = stream.finish();
    assert_eq!(kinds(&summary), [""; 0]);
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn eight_gpus_get_a_row_each_and_share_their_findings() {
    let mut stream = Stream::of(8);
    stream.start_job(0.0, 614);
    for second in 0..=100 {
        for gpu in 0..8 {
            let state = match (gpu, second) {
                (7, _) | (_, ..20) => IDLE,
                (2, 50..62) => State { throttle: throttle::POWER_CAP, watts: 700, memory: 78 * GIB, ..BUSY },
                (3, 90..) => State { throttle: throttle::HARDWARE_THERMAL | throttle::HARDWARE_SLOWDOWN, ..BUSY },
                _ => BUSY,
            };
            stream.tick(second, gpu, state);
            if gpu < 7 {
                stream.process(second, gpu, (614 + u32::from(gpu), TRAINER.1, TRAINER.2), state.memory, state.util);
            }
        }
    }
    stream.end_job(100.0, 0);
    let summary = stream.finish();
    assert_eq!((finding(&summary, "power_cap").value, summary.gpus[2].activity.throttled_s), (Some(12.0), Some(12.0)));
    assert_eq!((finding(&summary, "thermal").gpu, finding(&summary, "unused").gpu), (Some(3), Some(7)));
    assert_near(finding(&summary, "memory_nearly_full").value, 97.5, 0.0);
    assert!(!kinds(&summary).contains(&"hardware_slowdown"));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn what_the_sms_did_tells_a_small_kernel_from_a_full_one() {
    let run = |sms: i64, tensor: i64, dram: i64| {
        let mut stream = Stream::of(1);
        for second in 0..=10 {
            stream.tick(second, 0, State { util: 98, ..BUSY });
            for (metric, percent) in
                [(Metric::SM_ACTIVITY, sms), (Metric::TENSOR_ACTIVITY, tensor), (Metric::DRAM_ACTIVITY, dram)]
            {
                stream.value(second, 0, metric, Ok(percent * 1000));
            }
        }
        stream.finish()
    };
    let small = run(12, 0, 1);
    assert_eq!(
        finding(&small, "sm_activity").text,
        "GPU 0 was busy 98% of the time, but with 12% of the SMs, and no tensor cores."
    );
    assert!(finding(&run(95, 0, 85), "sm_activity").advice.unwrap().contains("bandwidth"));
    assert_eq!(kinds(&run(95, 80, 30)), [""; 0]);
    insta::assert_snapshot!(screen(&small));
}

#[test]
fn partitions_belong_to_their_gpu_and_add_no_energy() {
    let mut stream = Stream::of(1);
    stream.start_job(0.0, 614);
    for index in [100, 101] {
        stream.declare(index, "MIG 3g.40gb", Some(0));
    }
    for second in 0..=10 {
        stream.value(second, 0, Metric::POWER, Ok(300_000));
        stream.value(second, 0, Metric::GPU_UTIL, Err(Absence::Partitioned));
        for (index, used) in [(100, 39 * GIB), (101, 0)] {
            stream.value(second, index, Metric::MEM_USED, Ok(used));
            stream.value(second, index, Metric::MEM_TOTAL, Ok(40 * GIB));
        }
        stream.process(second, 100, TRAINER, 39 * GIB, 0);
    }
    stream.end_job(10.0, 0);
    stream.close("mig.gpulse");
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((summary.gpus.len(), summary.gpus[0].partitions.len(), summary.processes[0].gpu), (1, 2, 100));
    assert_eq!((summary.energy_j, job.energy_j, job.gpus_used), (Some(3000.0), Some(3000.0), Some(1)));
    assert_eq!(summary.inputs[0].gpus, [(0, 0), (100, 1), (101, 2)]);
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_module_s_energy_is_kept_apart_and_unified_memory_is_not_zero() {
    let mut stream = Stream::of(1);
    for second in 0..=10 {
        stream.value(second, 0, Metric::POWER, Ok(100_000));
        stream.value(second, 0, Metric::MODULE_ENERGY, Ok(i64::from(second) * 250_000));
        stream.value(second, 0, Metric::MEM_USED, Err(Absence::Unsupported));
        stream.process(second, 0, STRANGER, 5 * GIB, 40);
    }
    let summary = stream.finish();
    let gpu = &summary.gpus[0];
    assert_eq!((gpu.energy_j, gpu.energy.module_j), (Some(1000.0), Some(2500.0)));
    assert_eq!(gpu.metrics.get("mem_used").map(|stats| (stats.max, stats.status)), Some((None, Some("unsupported"))));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn energy_comes_from_the_buffer_beside_faster_polling() {
    let mut stream = Stream::of(1);
    for second in 0..=10 {
        let polls = (0..100).map(|step| f64::from(second) + f64::from(step) / 100.0).filter(|&time| time <= 10.0);
        polls.for_each(|time| stream.value(time, 0, Metric::POWER, Ok(1000)));
        stream.tick(second, 0, BUSY);
    }
    assert_eq!(stream.finish().gpus[0].energy_j, Some(5000.0));
}

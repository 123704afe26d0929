//! Many files as one job.

use gpulse_core::{EventKind, Metric, Role, SECOND};
use gpulse_report::{Summary, SummaryOptions};

use crate::stream::*;
use crate::{assert_near, finding, kinds, screen};

/// A minute on `nodes` nodes of four GPUs. Each of a node's four tasks records them all, and uses one.
fn job(nodes: u16, state: impl Fn(u16, u16) -> State) -> Summary {
    let mut stream = Stream::new(SummaryOptions::default());
    for (node, task) in (0..nodes).flat_map(|node| (0..4).map(move |task| (node, task))) {
        let rank = u32::from(node * 4 + task);
        stream.uptime_us = i64::from(node) * 60 * SECOND;
        stream.open(0.0, &format!("node{node:02}"), Some(rank), 4);
        stream.start_job(0.0, 1000 + u32::from(task));
        for (second, gpu) in (0..=60).flat_map(|second| (0..4).map(move |gpu| (second, gpu))) {
            let (state, role) = (state(node, gpu), if gpu == task { Role::Job } else { Role::Other });
            stream.tick(second, gpu, state);
            stream.process(second, gpu, (1000 + u32::from(gpu), "python3", role), state.memory, state.util);
        }
        stream.end_job(60.0, 0);
        stream.close(&format!("job-{rank}.gpulse"));
    }
    stream.finish()
}

#[test]
fn a_gpu_that_several_tasks_record_counts_once() {
    let summary = job(2, |_, _| BUSY);
    let job = summary.job.as_ref().unwrap();
    assert_eq!((summary.gpus.len(), job.gpus_used, job.tasks.len(), summary.processes.len()), (8, Some(8), 8, 8));
    assert_eq!((summary.energy_j, job.energy_j), (Some(8.0 * 30_000.0), Some(8.0 * 30_000.0)));
    assert_eq!((job.peak_mem_used, job.mean_sm_util), (Some(160 * GIB), Some(8.0 * 95.0)));
    assert_eq!((summary.gpus[5].metrics.get("gpu_util").unwrap().count, kinds(&summary)), (61, vec![]));
}

#[test]
fn the_gpu_that_lags_is_named() {
    let summary = job(2, |node, gpu| if (node, gpu) == (1, 2) { State { clock: 1410, ..BUSY } } else { BUSY });
    let lagging = finding(&summary, "lagging");
    assert_eq!((lagging.host.as_deref(), lagging.gpu, lagging.value), (Some("node01"), Some(2), Some(1410.0)));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn the_node_that_lags_is_named() {
    let summary = job(14, |node, _| if node == 11 { State { util: 55, watts: 300, ..BUSY } } else { BUSY });
    let lagging = finding(&summary, "lagging");
    assert_eq!((lagging.host.as_deref(), lagging.gpu), (Some("node11"), None));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn tasks_that_overlap_in_part_cover_the_union_in_any_order() {
    for spans in [[(0, 40), (20, 60), (25, 30)], [(25, 30), (20, 60), (0, 40)]] {
        let mut stream = Stream::new(SummaryOptions::default());
        for (rank, (start, end)) in (0..).zip(spans) {
            stream.open(start.into(), "node1", Some(rank), 1);
            for second in start..=end {
                if second == start || second == end {
                    stream.value(second, 0, Metric::ENERGY, Ok(9_000_000_000 + i64::from(second) * 500_000));
                }
                stream.value(second, 0, Metric::ECC_CORRECTED, Ok(1000 + i64::from(second >= 22)));
                stream.tick(second, 0, BUSY);
            }
            stream.event(28.0, Some(0), EventKind::Xid(31));
            stream.close("task.gpulse");
        }
        let summary = stream.finish();
        assert_near(summary.energy_j, 30_000.0, 50.0);
        assert_eq!(summary.gpus[0].metrics.get("ecc_corrected").unwrap().increase, Some(1.0));
        assert_eq!((summary.duration_s, summary.events.len()), (Some(60.0), 1));
    }
}

#[test]
fn rotated_files_join_without_a_seam_across_a_step_of_the_clock() {
    let mut stream = Stream::new(SummaryOptions::default());
    for file in 0..5 {
        stream.step_us = if file < 3 { 0 } else { -3600 * SECOND };
        stream.open(f64::from(file * 20), "node1", None, 1);
        stream.start_job(0.0, 614);
        for second in file * 20..(file + 1) * 20 {
            stream.tick(second, 0, BUSY);
            stream.process(second, 0, TRAINER, GIB, 90);
        }
        stream.close("always.gpulse");
    }
    let summary = stream.finish();
    let job = summary.job.as_ref().unwrap();
    assert_eq!((summary.duration_s, summary.energy_j, job.energy_j), (Some(99.0), Some(49_500.0), Some(49_500.0)));
    assert_eq!((job.tasks.len(), job.exit_code, summary.processes.len()), (1, None, 1));
}

#[test]
fn the_task_that_ends_late_and_the_one_that_failed_are_named() {
    let mut stream = Stream::new(SummaryOptions::default());
    for (rank, end, exit_code) in [(0, 30, 0), (1, 29, 137), (2, 50, 0)] {
        stream.open(0.0, &format!("node{rank}"), Some(rank), 1);
        stream.start_job(0.0, 614);
        (0..=end).for_each(|second| stream.tick(second, 0, BUSY));
        stream.end_job(end.into(), exit_code);
        stream.close("task.gpulse");
    }
    let summary = stream.finish();
    assert_eq!(
        finding(&summary, "lagging_task").text,
        "The job lags on rank 2 on node2, which ended 20.0 s after the rest."
    );
    assert_eq!(
        (finding(&summary, "task_failed").host.as_deref(), summary.job.as_ref().unwrap().exit_code),
        (Some("node1"), Some(137))
    );
}

#[test]
fn short_files_out_of_order_cover_no_time_twice() {
    for order in [[0, 2, 1, 3], [3, 2, 1, 0], [1, 0, 3, 2], [1, 3, 0, 2]] {
        let mut stream = Stream::of(0);
        stream.close("empty.gpulse");
        for file in order {
            stream.open(f64::from(file * 3), "node1", None, 1);
            (file * 3..file * 3 + 3).for_each(|second| stream.tick(second, 0, BUSY));
            stream.close("always.gpulse");
        }
        assert_near(stream.finish().energy_j, 5500.0, 40.0);
    }
}

#[test]
fn one_task_s_lead_and_tail_are_still_another_task_s_time() {
    let tasks = [(0, 0, 0, 3, 8), (1, 1, 2, 8, 8)];
    for order in [[0, 1], [1, 0]] {
        let mut stream = Stream::new(SummaryOptions::default());
        for (rank, first, start, end, last) in order.map(|task| tasks[task]) {
            stream.open(first.into(), "node1", Some(rank), 1);
            for second in first..=last {
                stream.tick(second, 0, BUSY);
                if second == start {
                    stream.start_job(start.into(), 614 + rank);
                }
                if second == end {
                    stream.process(second, 0, (614 + rank, "python3", Role::Job), GIB, 50);
                    stream.end_job(end.into(), 0);
                }
            }
            stream.close("task.gpulse");
        }
        let summary = stream.finish();
        assert_near(summary.energy_j, 4000.0, 1.0);
        assert_near(summary.job.unwrap().energy_j, 4000.0, 1.0);
    }
}

//! Phases over whole streams of records.

mod any;
mod exports;
mod stream;

use gpulse_core::phase::Method;
use gpulse_core::{Dropped, Gpu, Loss, Mark, Meaning, Metric, Record, Role, SECOND, Series, Time};
use gpulse_report::phases::{PhaseList, PhaseOptions};
use stream::{EPOCH_US, Stream, assert_energy, assert_note, ms, row};

/// Steps of 47 ms: 17 ms of `forward` at 400 W, 25 ms of `backward` at 600 W, and 5 ms unmarked at 120 W.
fn training(steps: i64) -> Stream {
    let mut stream = Stream::new(steps * 47);
    stream.gpu(0, |at_ms| [400.0, 600.0, 120.0][usize::from(at_ms % 47 >= 17) + usize::from(at_ms % 47 >= 42)]);
    for start_ms in (0..steps).map(|step| step * 47) {
        stream.phase("forward", start_ms, start_ms + 17).phase("backward", start_ms + 17, start_ms + 42);
    }
    stream
}

fn steady(length_ms: i64) -> Stream {
    let mut stream = Stream::new(length_ms);
    stream.gpu(0, |_| 300.0);
    stream
}

fn window(from_ms: i64, to_ms: i64) -> PhaseOptions {
    let mut options = PhaseOptions::default();
    (options.from_us, options.to_us) = (Some(EPOCH_US + from_ms * 1000), Some(EPOCH_US + to_ms * 1000));
    options
}

fn listing(phases: &[(&str, i64, i64)]) -> PhaseOptions {
    let line = |(name, start_ms, end_ms): &(&str, i64, i64)| {
        format!("{name},{},{}\n", EPOCH_US + start_ms * 1000, EPOCH_US + end_ms * 1000)
    };
    let mut options = PhaseOptions::default();
    options.list = PhaseList::read(phases.iter().map(line).collect::<String>().as_bytes()).unwrap();
    options
}

#[test]
fn late_marks_and_late_power_are_joined() {
    let table = training(500).table();
    assert_energy(&table, "forward", 500.0 * 0.017 * 400.0);
    assert_energy(&table, "backward", 500.0 * 0.025 * 600.0);
    let forward = row(&table, "forward");
    assert_eq!((forward.count, forward.seconds, forward.method), (500, 8.5, Some(Method::Fitted)));
    assert!(table.rows[2].is_unmarked() && (table.rows[2].mean_w.unwrap() - 120.0).abs() < 15.0, "{table}");
}

#[test]
fn a_stream_without_marks_has_no_table() {
    assert_eq!(steady(5000).table().to_string(), "");
}

#[test]
fn the_text_fits_a_terminal() {
    let mut stream = training(200);
    stream.series(Series::new(0, Metric::MEM_USED, Meaning::Point), 1000, |_| 5 << 30);
    stream.series(Series::new(0, Metric::GPU_UTIL, Meaning::Mean), 200, |_| 89_000);
    stream.phase_with("\x1b[2Jthe whole first epoch", 0, None, |mark| mark.items = 819_200);
    insta::assert_snapshot!(stream.table().to_string());
}

#[test]
fn lead_and_tail_are_left_out() {
    let table = steady(10_000).job(2000, 7000).phase("work", 3000, 4000).phase("daemon", 6000, 9000).table();
    assert_energy(&table, "work", 300.0);
    assert_energy(&table, "daemon", 300.0);
    assert_energy(&table, "(unmarked)", 900.0);
    assert_eq!(row(&table, "(unmarked)").seconds, 3.0);
}

#[test]
fn phases_may_fill_a_job_that_the_samples_barely_cover() {
    let table = steady(2000).job(0, 2015).phase("all", 0, 2015).table();
    assert_energy(&table, "all", 604.5);
    assert_eq!((table.rows.len(), table.rows[0].uncovered_seconds, &table.notes), (1, 0.0, &vec![]));
}

#[test]
fn a_window_cuts_phases_and_their_items() {
    let mut stream = steady(10_000);
    stream.phase("before", 1000, 3000).phase("after", 6000, 7000);
    let table = stream.phase_with("across", 2000, Some(8000), |mark| mark.items = 600).table_with(&window(3000, 6000));
    assert_energy(&table, "across", 900.0);
    let across = row(&table, "across");
    assert_eq!((table.rows.len(), across.count, across.items, across.left_open), (1, 1, Some(300), 0));
    assert!((across.energy_per_item_j.unwrap() - 3.0).abs() < 0.03);
    assert_note(&stream.table_with(&window(9000, 9500)), "No phase lies in the time");
}

#[test]
fn untied_phases_cover_the_gpus_that_the_job_used() {
    let mut stream = steady(6000);
    stream.gpu(1, |_| 200.0).gpu(2, |_| 70.0).phase("work", 1000, 3000);
    assert_energy(&stream.table(), "work", 1140.0);
    stream.job(0, 6000).process(0, 10, Role::Job, |_| 90).process(1, 11, Role::Job, |_| 90);
    assert_energy(&stream.process(2, 12, Role::Other, |_| 90).table(), "work", 1000.0);
}

#[test]
fn a_tied_phase_has_its_own_gpu_alone() {
    let mut partition = Gpu::new(200);
    partition.parent = Some(1);
    let mut stream = steady(4000);
    stream.gpu(1, |_| 200.0).add(Time::MIN, Record::Gpu(partition));
    for (name, gpu) in [("rank", 0), ("rank", 1), ("slice", 200), ("elsewhere", 7)] {
        stream.phase_with(name, 1000, Some(if gpu == 1 { 3000 } else { 2000 }), |mark| mark.gpu = Some(gpu));
    }
    let table = stream.table();
    assert_energy(&table, "rank", 700.0);
    assert_energy(&table, "slice", 200.0);
    assert_energy(&table, "(unmarked)", 1300.0);
    let rank = row(&table, "rank");
    assert_eq!((rank.gpus.len(), rank.overlapped, row(&table, "elsewhere").energy_j), (2, false, None));
    assert_note(&table, "No energy for elsewhere");
}

#[test]
fn the_buffer_is_preferred_to_polled_power() {
    let mut stream = steady(6000);
    stream.series(Series::new(0, Metric::POWER, Meaning::Mean), 10, |_| 999_000).phase("work", 1000, 2000);
    assert_energy(&stream.table(), "work", 300.0);
}

#[test]
fn utilisation_and_memory_are_given_where_they_can_be_resolved() {
    let mut stream = steady(10_000);
    let is_busy = |at_ms| (2001..=6000).contains(&at_ms);
    stream.series(Series::new(0, Metric::GPU_UTIL, Meaning::Mean), 200, |at| if is_busy(at) { 95_000 } else { 0 });
    stream.series(Series::new(0, Metric::MEM_USED, Meaning::Point), 1000, |at| if is_busy(at) { at } else { 7 });
    let table = stream.phase("long", 2050, 5950).phase("brief", 8100, 8110).table();
    let figures = |name| (row(&table, name).gpu_util, row(&table, name).peak_mem_used);
    assert_eq!([figures("long"), figures("brief")], [(Some(95.0), Some(5000)), (None, None)]);
    assert_eq!(figures("(unmarked)").0, Some(0.0));
}

#[test]
fn on_a_shared_gpu_the_job_has_a_share_by_sm_use() {
    let mut stream = steady(20_000);
    stream
        .job(0, 20_000)
        .process(0, 10, Role::Job, |_| 30)
        .process(0, 11, Role::Other, |at| 60 * i64::from(at > 10_000));
    let table = stream.phase("alone", 2000, 8000).phase("shared", 12_000, 18_000).table();
    let shares = ["alone", "shared"].map(|name| row(&table, name).estimated_energy_share_j.unwrap().round());
    assert_eq!(shares, [1800.0, 600.0]);
    assert_note(&table, "estimate, by its share of SM use");
}

#[test]
fn a_phase_left_open_lasts_to_the_end() {
    let table = steady(9000).job(0, 5000).phase_with("crashed", 1000, None, |_| {}).table();
    assert_energy(&table, "crashed", 1200.0);
    assert_eq!(row(&table, "crashed").left_open, 1);
    assert_note(&table, "Left open");
}

#[test]
fn lost_late_and_stray_marks_are_told_of() {
    let mut stream = steady(30_000);
    let before_j = row(&stream.phase("work", 1000, 2000).table(), "work").energy_error_j.unwrap();
    stream.add(ms(3000), Record::Loss(Loss::new(ms(3000), Dropped::Marks, 2)));
    stream.add(ms(5000), Record::Mark(Mark::end(ms(5000), 9, 9)));
    stream.add(ms(20_500), Record::Mark(Mark::begin(ms(10_000), 9, 1, "slow")));
    let table = stream.add(ms(21_000), Record::Mark(Mark::end(ms(21_000), 9, 1))).table();
    assert!(row(&table, "work").energy_error_j.unwrap() >= before_j + 299.0);
    let slow = row(&table, "slow");
    assert!(slow.energy_j.unwrap() + slow.energy_error_j.unwrap() >= 11.0 * 300.0, "{slow:?}");
    ["2 marks lost", "1 mark came too late", "1 end had no begin"].into_iter().for_each(|it| assert_note(&table, it));
}

#[test]
fn a_gap_in_power_is_in_the_bound_and_not_in_the_energy() {
    let mut stream = Stream::new(40_000);
    stream.gpu(0, |at_ms| if (10_000..30_000).contains(&at_ms) { f64::NAN } else { 300.0 });
    let table = stream.phase("across", 5000, 35_000).phase("inside", 15_000, 16_000).table();
    let (across, inside) = (row(&table, "across"), row(&table, "inside"));
    assert!((across.energy_j.unwrap() - 3000.0).abs() < 15.0 && across.energy_error_j.unwrap() > 6000.0, "{across:?}");
    assert_eq!((across.mean_w.map(f64::round), inside.energy_j.map(f64::round)), (Some(300.0), Some(300.0)));
    assert_note(&table, "Power is missing for part of across");
    assert_note(&table, "No power was sampled during inside");
}

#[test]
fn without_power_phases_still_have_their_times() {
    let table = Stream::new(5000).phase("work", 1000, 3500).table();
    assert_eq!((table.rows[0].seconds, table.rows[0].energy_j), (2.5, None));
    assert_note(&table, "no energy");
}

#[test]
fn a_list_on_the_wrong_clock_is_pointed_out() {
    assert_note(&steady(5000).table_with(&listing(&[("work", 3_600_000, 3_601_000)])), "after them");
    let mut options = PhaseOptions::default();
    options.list = PhaseList::read(format!("work,{0},{0}", EPOCH_US / SECOND).as_bytes()).unwrap();
    assert_note(&steady(5000).table_with(&options), "look like seconds");
}

#[test]
fn the_tables_of_several_machines_add_up() {
    let mut table = steady(5000).phase("work", 1000, 3000).table();
    table.merge(steady(5000).phase("work", 1000, 3000).phase("save", 3000, 4000).table());
    assert_energy(&table, "work", 1200.0);
    let work = row(&table, "work");
    assert_eq!((work.count, work.seconds, work.mean_w.map(f64::round)), (2, 2.0, Some(600.0)));
    assert_eq!(table.rows.iter().map(|row| &row.name).collect::<Vec<_>>(), ["work", "save", "(unmarked)"]);
}

#[test]
fn a_list_may_span_inputs_that_follow_one_another() {
    let options = listing(&[("first", 1000, 2000), ("both", 3000, 17_000), ("second", 18_000, 19_000)]);
    let half = |keep: fn(i64) -> bool| {
        let mut stream = Stream::new(20_000);
        stream.gpu(0, move |at_ms| if keep(at_ms) { 300.0 } else { f64::NAN }).table_with(&options)
    };
    let mut table = half(|at_ms| at_ms < 10_000);
    table.merge(half(|at_ms| at_ms >= 10_100));
    [("first", 300.0), ("both", 4200.0), ("second", 300.0)]
        .into_iter()
        .for_each(|(it, j)| assert_energy(&table, it, j));
    assert!(table.rows[..3].iter().all(|row| row.count == 1 && !row.unresolved), "{table}");
}

#[test]
fn a_phase_cannot_pass_for_the_unmarked_row() {
    let table = steady(3000).phase("(unmarked)", 1000, 2000).table();
    assert_energy(&table, "\"(unmarked)\"", 300.0);
    assert_energy(&table, "(unmarked)", 600.0);
}

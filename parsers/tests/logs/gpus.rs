//! Which GPU each row is of.

use gpulse_core::Metric;
use gpulse_parsers::log::Warning;

use crate::{read, read_with};

/// The GPUs of rows with no index, stamped so many milliseconds after midnight.
fn gpus_of_rows_at(times_ms: &[u32]) -> Vec<u16> {
    let row = |ms: &u32| format!("2025/01/01 00:{:02}:{:02}.{:03}, 7\n", ms / 60_000, ms / 1000 % 60, ms % 1000);
    let log = format!("timestamp, temperature.gpu\n{}", times_ms.iter().map(row).collect::<String>());
    read(log).rows().into_iter().map(|(gpu, _)| gpu).collect()
}

#[test]
fn rows_stamped_close_together_are_several_gpus() {
    assert_eq!(gpus_of_rows_at(&[0, 3, 7]), [0, 1, 2]);
    assert_eq!(gpus_of_rows_at(&[0, 4, 1004, 1004, 2005]), [0, 1, 0, 1, 0]);
    assert_eq!(gpus_of_rows_at(&[0, 1, 21, 21, 42, 43, 63, 65]), [0, 1, 0, 1, 0, 1, 0, 1]);
    assert_eq!(gpus_of_rows_at(&[0, 90, 5000, 5110, 10_000, 10_080, 15_000, 15_100]), [0, 1, 0, 1, 0, 1, 0, 1]);
}

#[test]
fn a_missing_row_does_not_shift_the_gpus_after_it() {
    let gpus = gpus_of_rows_at(&[0, 1, 1000, 1001, 2000, 3000, 3001, 4000, 4001]);
    assert_eq!(gpus, [0, 1, 0, 1, 0, 0, 1, 0, 1]);
}

#[test]
fn evenly_spaced_rows_are_one_gpu_even_across_a_restart() {
    for times_ms in [
        vec![0, 1000],
        vec![0, 10, 21, 31, 41, 52],
        vec![0, 100, 201, 302, 60_000, 60_100, 60_201, 60_302],
        (0..3000).map(|n| n + n / 7).collect(),
    ] {
        assert!(gpus_of_rows_at(&times_ms).iter().all(|&gpu| gpu == 0), "{times_ms:?}");
    }
}

#[test]
fn what_a_loop_prints_before_each_sample_counts_the_gpus() {
    let expected = [(0, 1), (1, 2), (0, 3), (1, 4)];
    assert_eq!(read("temperature.gpu\n1\n2\ntemperature.gpu\n3\n4\n").rows(), expected);
    let dated = "Wed Feb 26 13:50:18 2025\n1\n2\nWed Feb 26 13:50:19 2025\n3\n4\n";
    assert_eq!(read_with(dated, |options| options.columns = Some("temperature.gpu".into())).unwrap().rows(), expected);
}

#[test]
fn different_models_are_different_gpus() {
    let read = read("name, temperature.gpu\nA, 1\nA, 2\nB, 3\nA, 4\nA, 5\nB, 6\n");
    assert_eq!(read.rows(), [(0, 1), (1, 2), (2, 3), (0, 4), (1, 5), (2, 6)]);
}

#[test]
fn rows_that_nothing_tells_apart_are_one_gpu_and_say_so() {
    let read = read("name, temperature.gpu\nA, 1\nA, 2\n");
    assert_eq!((read.rows(), read.outcome.warnings), (vec![(0, 1), (0, 2)], vec![Warning::GpusNotToldApart]));
}

#[test]
fn a_bus_id_serves_where_uuids_are_empty() {
    let read =
        read("uuid, pci.bus_id, fan.speed\nGPU-, 0000:41:00.0, 1\nGPU-, 0000:01:00.0, 2\nGPU-, 0000:41:00.0, 3\n");
    assert_eq!(read.rows(), [(0, 1), (1, 2), (0, 3)]);
}

#[test]
fn a_list_gives_the_index_of_a_later_uuid() {
    let read = read("GPU 0: A (UUID: GPU-a)\nGPU 1: B (UUID: GPU-b)\ngpu_uuid, pid, used_memory\nGPU-b, 7, 2 MiB\n");
    assert_eq!(read.values(1, Metric::PROCESS_MEM_USED), [Ok(2 << 20)]);
}

#[test]
fn two_machines_in_one_log_are_reported() {
    let read = read("index, uuid, fan.speed\n0, GPU-a, 1\n0, GPU-b, 2\n");
    assert_eq!(read.outcome.warnings, [Warning::IndexReused(0)]);
}

#[test]
fn an_error_about_a_gpu_is_a_fault_until_its_next_row() {
    let lost = "Unable to determine the device handle for GPU 0000:65:00.0: GPU is lost\n";
    let row = "3, 00000000:65:00.0, 40\n";
    let read = read(format!("index, pci.bus_id, fan.speed\n{row}{lost}{lost}{row}"));
    let events: Vec<_> = read.records.iter().filter(|record| record.starts_with("event")).collect();
    assert_eq!(events, ["event Some(3) Fault(Lost)", "event Some(3) Recovered"]);
    assert_eq!(read.outcome.skipped, 2);
}

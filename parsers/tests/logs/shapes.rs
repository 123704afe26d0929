//! What the columns and headers of a log may be.

use gpulse_core::{Absence, Meaning, Metric, throttle};
use gpulse_parsers::log::{Format, Warning};

use crate::{read, read_with};

#[test]
fn a_header_may_change_and_formats_may_alternate() {
    let read = read(
        "index, fan.speed\n0, 1\npid, name, used_memory\n7, a, b, 2\n0, 3\nfan.speed, index\n4, 0\n# gpu sm\n0 5\n",
    );
    assert_eq!(read.values(0, Metric::FAN), [Ok(1000), Ok(3000), Ok(4000)]);
    assert_eq!(read.values(0, Metric::PROCESS_MEM_USED), [Ok(2 << 20)]);
    assert_eq!(read.values(0, Metric::GPU_UTIL), [Ok(5000)]);
    assert!(read.has("process 7 a, b") && read.outcome.skipped == 0);
}

#[test]
fn only_a_numeric_column_with_no_metric_is_kept() {
    let read = read("index, driver_version, note, clocks.video [MHz]\n0, 591.86, [N/A], 675 MHz\n0, 591.86, hot, -\n");
    assert!(read.has("column metric_32769 clocks.video MHz"), "{:?}", read.records);
    assert_eq!(read.samples.iter().map(|s| s.value).collect::<Vec<_>>(), [Ok(675_000), Err(Absence::NotAvailable)]);
}

#[test]
fn one_column_supplies_power_and_says_what_it_means() {
    let power = |header: &str| {
        let read = read(format!("{header}\n1, 2\n"));
        read.samples.iter().find(|s| s.series.metric == Metric::POWER).map(|s| (s.value, s.series.meaning))
    };
    assert_eq!(power("power.draw.instant, power.draw"), Some((Ok(2000), Meaning::Mean)));
    assert_eq!(power("power.draw.instant, fan.speed"), Some((Ok(1000), Meaning::Point)));
}

#[test]
fn our_own_power_is_the_drivers_buffer_only_if_it_is_fresh_every_20_ms() {
    let meaning = |name: &str, step_us: i64, held_for: i64| {
        let rows: String = (0..40).map(|n| format!("{},0,{name},{}\n", n * step_us, 100 + n / held_for)).collect();
        read(format!("time_us,gpu,name,power\n{rows}")).samples[0].series.meaning
    };
    assert_eq!(meaning("NVIDIA H100", 20_000, 1), Meaning::Filtered);
    assert_eq!(meaning("NVIDIA H100", 20_000, 5), Meaning::Mean);
    assert_eq!(meaning("NVIDIA H100", 100_000, 1), Meaning::Mean);
    assert_eq!(meaning("AMD Instinct MI300X", 20_000, 1), Meaning::Mean);
}

#[test]
fn throttle_reasons_in_words_make_one_mask() {
    let header = "clocks_throttle_reasons.sw_power_cap, clocks_event_reasons.hw_slowdown";
    let read = read(format!("{header}\nActive, Active\nNot Active, [N/A]\n"));
    assert_eq!(
        read.values(0, Metric::THROTTLE_REASONS),
        [Ok(throttle::POWER_CAP | throttle::HARDWARE_SLOWDOWN), Ok(0)]
    );
}

#[test]
fn given_names_read_any_separator_and_yield_to_a_header() {
    for log in ["0, 40\n", "0;40\n", "0\t40\n", "0 40\n", "fan.speed, index\n40, 0\n"] {
        let read = read_with(log, |options| options.columns = Some("index,fan.speed".into())).unwrap();
        assert_eq!(read.rows(), [(0, 40)], "{log}");
    }
}

#[test]
fn a_pasted_command_line_names_the_columns() {
    let read = read("$ nvidia-smi --query-gpu=index,fan.speed --format=csv,noheader\n2, 40 %\n");
    assert_eq!((read.rows(), read.outcome.skipped), (vec![(2, 40)], 1));
}

#[test]
fn a_traced_loop_repeats_its_command_before_each_sample() {
    let read = read("+ nvidia-smi --query-gpu=fan.speed --format=csv,noheader\n1 %\n2 %\n".repeat(200));
    assert_eq!(read.rows(), [(0, 1), (1, 2)].repeat(200));
}

#[test]
fn pmons_usual_columns_need_no_header() {
    let read = read("0 - - - - - - - - - - -\n20250101 00:00:00 0 17 C 50 9 - - - - 64 0 my job\n");
    assert_eq!(read.values(0, Metric::PROCESS_MEM_USED), [Ok(64 << 20)]);
    assert!(read.has("process 17 my job"));
}

#[test]
fn a_monitors_header_may_have_no_metric_no_hashes_or_tabs() {
    for log in ["# gpu pviol\n# Idx %\n3 7\n", "gpu sm\nIdx %\n3 7\n", "# gpu\t sm  mem\n# Idx\t %  %\n3\t 7  7\n"] {
        let read = read(log);
        assert_eq!((read.rows()[0], read.outcome.format, read.outcome.skipped), ((3, 7), Format::Dmon, 0), "{log}");
    }
}

#[test]
fn the_oldest_table_is_read_too() {
    let read = read(
        "| Nb.  Name         | Bus Id        Disp.  | Volatile ECC SB / DB |\n\
         | 1.  Tesla M2090   | 0000:02:00.0  Off    |         0          0 |\n\
         |  N/A   51 C  P0  77W / 225W |  2%  90MB / 5375MB |  12%  Default |\n\
         |  1.  808     ./nvidia-smi-test      80MB  |\n",
    );
    assert_eq!((read.values(1, Metric::TEMPERATURE), read.outcome.skipped), (vec![Ok(51_000)], 0));
    assert_eq!(read.values(1, Metric::MEM_USED), [Ok(90 << 20)]);
    assert!(read.has("process 808 ./nvidia-smi-test"));
}

#[test]
fn a_header_alone_is_a_log_with_no_rows() {
    let outcome = read("pid, process_name, used_gpu_memory [MiB]\n").outcome;
    assert_eq!((outcome.format, outcome.warnings), (Format::QueryComputeApps, vec![Warning::NoRows]));
}

#[test]
fn control_characters_are_taken_out_of_names_and_of_skipped_lines() {
    let read = read("pid, name, used_memory\n7, a\x1b[2J\x07\u{9b}b\tc, 1\nbad\x1b]0;x\x07\tline\n");
    assert!(read.has("process 7 ab c"), "{:?}", read.records);
    assert_eq!(read.outcome.first_skipped[0].text, "bad line");
}

/// Found by fuzzing.
#[test]
fn a_tab_does_not_survive_in_any_name() {
    assert!(read("uuid, pci.bus_id, fan.speed\na\tb, c\td, 1\n").has("gpu 0  a b c d"));
    assert!(read("GPU 0: a\tb (UUID: c\td)\n").has("gpu 0 a b c d"));
}

//! CSVs with names of their own: those of scripts, GPU-Z, HWiNFO and W&B.

use gpulse_core::{Absence, Metric};
use gpulse_parsers::log::{Format, Warning};

use crate::{Read, read, read_with};

/// What each column was read as.
fn meanings(read: &Read) -> Vec<&'static str> {
    read.outcome.columns.iter().map(|column| column.read_as.unwrap_or("?")).collect()
}

fn with_columns(log: &str, names: &str) -> Read {
    read_with(log, |options| options.columns = Some(names.into())).unwrap()
}

#[test]
fn each_column_says_how_it_was_understood() {
    let read = read("Time,GPU,Power Used,vram_used_gb,Memory Used %,loss\n1700000000,Tesla T4,70,1.5,9,0.3\n");
    assert_eq!(
        (meanings(&read), read.outcome.format),
        (vec!["time", "gpu", "power", "mem_used", "?", "?"], Format::Script)
    );
    let units: Vec<_> = read.outcome.columns[2..4].iter().map(|column| (column.unit, column.is_unit_assumed)).collect();
    assert_eq!(units, [(Some("W"), true), (Some("GiB"), false)]);
    assert_eq!(read.values(0, Metric::MEM_USED), [Ok(3 << 29)]);
    assert!(read.has("gpu 0 Tesla T4"));
}

#[test]
fn the_hosts_own_readings_are_not_the_gpus() {
    assert_eq!(
        meanings(&read("cpu_percent,memory_used_mb,gpu_util,mem_used_mb\n1,2,3,4\n")),
        ["?", "?", "gpu_util", "mem_used"]
    );
    assert_eq!(meanings(&read("memory_used_mb,gpu_memory_used_mb\n1,2\n")), ["?", "mem_used"]);
}

#[test]
fn a_time_column_has_its_unit() {
    for (name, step) in [("elapsed_ms", "1500"), ("Time (min)", "0.025"), ("t_sec", "1.5")] {
        assert_eq!(read(format!("{name},power_w\n0,1\n{step},1\n")).times_ms(), [Some(0), Some(1500)], "{name}");
    }
    assert_eq!(read("time_ms,power_w\n1700000000000,1\n").times_ms(), [Some(1_700_000_000_000)]);
    assert_eq!(read("time power_w\n0 1\n2 1\n").times_ms(), [Some(0), Some(2000)]);
}

#[test]
fn a_gpu_may_be_spelt_as_a_device() {
    assert_eq!(read("device,power_w\ncuda:3,1\nGPU 1,2\n").rows(), [(3, 1), (1, 2)]);
    let read = read("gpu,power_w\n2,1\nMean,1\n");
    assert_eq!((read.rows(), read.outcome.skipped), (vec![(2, 1)], 1));
}

#[test]
fn each_host_has_its_own_gpu_0() {
    let read = read("hostname,gpu_id,power_w\na,0,1\nb,0,2\na,0,3\nb,0,4\n");
    assert_eq!(read.rows(), [(0, 1), (1, 2), (0, 3), (1, 4)]);
    assert_eq!((&*read.outcome.hosts[1].host, read.outcome.hosts[1].index), ("b", 0));
}

#[test]
fn a_log_may_have_a_column_for_each_gpu() {
    let rows = "\n0,1,2\n1,3,4\n";
    let expected = [(0, 1), (1, 2), (0, 3), (1, 4)];
    for header in ["t,gpu0_power_w,gpu1_power_w", "t,GPU 0 (W),GPU 1 (W)", "t,power_0,power_1", "t,power,power"] {
        assert_eq!(read(format!("{header}{rows}")).rows(), expected, "{header}");
    }
    assert_eq!(read("t;power_0;power_1\n0;1;2\n1;3;4\n").rows(), expected);
    assert_eq!(with_columns(&format!("t,A,B{rows}"), "--query-gpu=timestamp,power.draw,power.draw").rows(), expected);
}

#[test]
fn a_second_column_of_one_name_keeps_its_values() {
    let read = read("index,power,power\n0,1,2\n");
    assert!(read.has("column metric_32768 power (2) W") && read.rows() == [(0, 1), (0, 2)], "{:?}", read.records);
}

#[test]
fn given_names_correct_a_scripts_header_and_never_contradict_it() {
    let log = "gpu_power_w,load\n2500,0.5\n";
    assert_eq!(read(log).outcome.warnings, [Warning::UtilisationMayBeRatio]);
    let read = with_columns(log, "power.draw [mW],gpu_util [ratio]");
    assert_eq!([Metric::POWER, Metric::GPU_UTIL].map(|metric| read.values(0, metric)), [[Ok(2500)], [Ok(50_000)]]);
    assert_eq!(with_columns(log, "fan.speed,power.draw").values(0, Metric::POWER), [Ok(2_500_000)]);
}

#[test]
fn a_quoted_cell_may_hold_a_line_break() {
    let read = read("gpu_util,power_w,temp_c\n1,\"41.5\n\",30\n2,\"4\n100\",31\n3,\"5\n4,6,32\n");
    assert_eq!(read.values(0, Metric::POWER), [Ok(41_500), Err(Absence::Failed), Ok(6000)]);
    assert_eq!(read.outcome.skipped, 1, "the quote of the third row is never closed");
}

#[test]
fn gpu_z_is_one_gpu_whose_board_power_comes_first() {
    let header =
        "  Date  , GPU Chip Power Draw [W] , Board Power Draw [W] , Power Consumption (%) [% TDP] , GPU Load [%] ,";
    let read = read(format!("{header}\0\0\0\0\02025-01-01 10:00:00 , 90.0 , 150.0 , 60.0 , - ,\r\n"));
    assert_eq!((meanings(&read), read.outcome.format), (vec!["time", "?", "power", "?", "gpu_util"], Format::GpuZ));
    assert_eq!((read.values(0, Metric::POWER), read.outcome.skipped), (vec![Ok(150_000)], 0));
}

#[test]
fn hwinfo_has_each_devices_sensors_together() {
    let card = r#""GPU Temperature [°C]","GPU Power [W]","GPU Clock [MHz]""#;
    let header = format!(r#"Date,Time,"Memory Clock [MHz]","GPU Clock [MHz]",{card},{card},"#);
    let read =
        read(format!("{header}\n1.1.2025,0:0:2.5,1600,300,1,2,3,4,5,6,\n{header}\n,,Memory,GPU [#0]: A, Inc,\n"));
    assert_eq!(read.rows(), [(0, 1), (0, 2), (0, 3), (1, 4), (1, 5), (1, 6)]);
    assert_eq!((read.times_ms()[0], read.outcome.skipped), (Some(1_735_689_602_500), 0));
}

#[test]
fn wandb_has_no_gpu_for_a_process_and_no_gap_for_an_empty_cell() {
    let header = ",system.gpu.0.powerWatts,system.gpu.process.0.powerWatts,system.gpu.1.gpu,system.memory,_timestamp";
    let read = read(format!("{header}\n0,70,70,5,12,1740000000\n1,,,,13,1740000002\n"));
    assert_eq!((read.rows(), read.outcome.format), (vec![(0, 70), (1, 5)], Format::Wandb));
}

#[test]
fn a_line_of_units_belongs_to_the_header() {
    let read = read("time;power;note\n[ms];[mW];\n1500;2500;a\n");
    assert_eq!((read.times_ms(), read.values(0, Metric::POWER)), (vec![Some(1500)], vec![Ok(2500)]));
    assert_eq!((meanings(&read), read.outcome.skipped), (vec!["time", "power", "?"], 0));
}

#[test]
fn counters_are_not_taken_for_times_or_gpus_in_silence() {
    assert_eq!(meanings(&read("epoch,loss,gpu_util\n1,0.5,70\n")), ["?", "?", "gpu_util"]);
    let rows: String = (0..20).map(|row| format!("{row},70\n")).collect();
    assert_eq!(read(format!("index,power_w\n{rows}")).outcome.warnings, [Warning::IndexMayNotBeGpu]);
    assert_eq!(read("gpu,power_w\n55,70\n87,70\n55,70\n").outcome.warnings, [Warning::IndexMayNotBeGpu]);
}

#[test]
fn a_whole_number_after_a_time_is_a_cell_and_no_fraction_of_a_second() {
    for day in ["", "2025-01-01 ", "2025-01-01T", "2025/01/01 "] {
        let read = read(format!("time,gpu_util\n{day}09:00:00,55\n{day}09:00:01,100\n"));
        assert_eq!((read.rows(), read.outcome.skipped), (vec![(0, 55), (0, 100)], 0), "{day}");
    }
}

#[test]
fn machines_that_an_unknown_column_tells_apart_are_not_joined_in_silence() {
    let log = "t,pod,gpu,power_w\n0,a,0,70\n0,b,0,90\n1,a,0,70\n1,b,0,90\n";
    assert_eq!(read(log).outcome.warnings, [Warning::RowsShareGpuAndTime]);
    assert_eq!(with_columns(log, "t,host,gpu,power_w").rows(), [(0, 70), (1, 90), (0, 70), (1, 90)]);
}

#[test]
fn a_table_of_results_is_not_taken_for_samples_in_silence() {
    let warnings = |header: &str| read(format!("{header}\n1,2,3,4\n2,2,3,4\n")).outcome.warnings;
    assert_eq!(warnings("time_s,batch,avg_power_w,energy_j"), [Warning::RowsMayBeRuns]);
    assert_eq!(warnings("t,duration,gpu_power,gpu_energy"), [Warning::RowsMayBeRuns]);
    assert_eq!(warnings("t,batch,power_w,energy_j"), []);
}

#[test]
fn what_pytorch_has_reserved_is_not_the_drivers() {
    assert_eq!(meanings(&read("gpu_util,memory_allocated_mb,memory_reserved_mb\n1,2,3\n")), ["gpu_util", "?", "?"]);
}

#[test]
fn the_csv_of_amd_smi_has_short_names() {
    let read = read("gpu,power_usage,hotspot_temperature,gfx,mem,vram_used\n1,2,3,4,5,6\n");
    assert_eq!(meanings(&read), ["gpu", "power", "temperature", "gpu_util", "mem_util", "mem_used"]);
    let metric = crate::read("gpu,gfx_activity,socket_power,mem\n1,2,3,4\n");
    assert_eq!(meanings(&metric), ["gpu", "gpu_util", "power", "mem_temperature"]);
}

#[test]
fn the_csv_of_rocm_smi_may_have_been_through_a_spreadsheet() {
    let read = read("GPU use (%);DEVICE;sclk clock speed:\n7;card1;(300Mhz)\n8;card1;(900Mhz)\n");
    assert_eq!((read.rows(), read.outcome.format), (vec![(1, 7), (1, 300), (1, 8), (1, 900)], Format::RocmSmi));
}

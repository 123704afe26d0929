use gpulse_core::{Meaning, throttle};

use super::*;
use crate::source::amd::runtime_order;

/// Gives `card1` a `gpu_metrics` table of version 1.`content`.
fn set_table(machine: &Machine, content: u8, size: u16, fields: &[(usize, &[u8])]) {
    let mut table = vec![0xFF; size.into()];
    for (at, bytes) in [(0, &size.to_le_bytes()[..]), (2, &[1, content])].iter().chain(fields) {
        table[*at..][..bytes.len()].copy_from_slice(bytes);
    }
    machine.write("sys/class/drm/card1/device/gpu_metrics", table);
}

#[test]
fn only_amdgpu_cards_are_found_and_in_order_of_address() {
    let machine = Machine::new();
    machine.add_card(0, "0000:c1:00.0", "74A1");
    machine.write("sys/class/drm/card0/device/unique_id", "ab54a98ceb1f0ad\n");
    machine.write("sys/class/drm/card0/device/product_name", "Instinct MI300X\n");
    machine.write("sys/class/drm/card2/device/uevent", "DRIVER=radeon\nPCI_SLOT_NAME=0000:01:00.0\n");
    machine.write("sys/class/drm/card3/device/uevent", "MODALIAS=platform:amdgpu_xcp_0\n");
    machine.write("sys/class/drm/card1-DP-1/device/uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:02:00.0\n");
    let mut source = machine.open();
    let found: Vec<_> = (0..source.slots()).map(|slot| source.attach(slot).unwrap()).collect();
    let found: Vec<_> = found.iter().map(|gpu| (&*gpu.bus_id, &*gpu.name, &*gpu.uuid, gpu.minor)).collect();
    assert_eq!(
        found,
        [
            (BUS_ID, "AMD GPU 1002:73BF", "", Some(1)),
            ("0000:c1:00.0", "Instinct MI300X", "GPU-0ab54a98ceb1f0ad", Some(0))
        ]
    );
}

#[test]
fn rocm_numbers_nodes_rather_than_cards() {
    let machine = Machine::new();
    machine.add_card(2, "0000:c1:00.0", "74A1");
    assert_eq!(runtime_order(&machine.path("sys")), [BUS_ID, "0000:c1:00.0"]);
    for (number, gpu_id, location) in [(0, 0, 0), (2, 51, 0xC100), (3, 52, 0xC101), (10, 53, 0x0300)] {
        machine.add_node(number, gpu_id, location);
    }
    assert_eq!(runtime_order(&machine.path("sys")), ["0000:c1:00.0", "0000:c1:00.0", BUS_ID]);
}

#[test]
fn an_instinct_has_junction_for_edge_and_present_power_for_average() {
    let machine = Machine::new();
    machine.set(&[
        ("hwmon/hwmon7/temp2_label", "junction"),
        ("hwmon/hwmon7/temp2_input", "41000"),
        ("hwmon/hwmon7/temp3_label", "mem"),
        ("hwmon/hwmon7/temp3_input", "35000"),
        ("hwmon/hwmon7/power1_average", ""),
        ("hwmon/hwmon7/power1_input", "133000000"),
        ("mem_info_vram_used", "5"),
    ]);
    let mut session = machine.attach();
    assert_eq!(session.value(Metric::TEMPERATURE), Some(Ok(41_000)));
    assert_eq!(session.value(Metric::MEM_TEMPERATURE), Some(Ok(35_000)));
    let power = session.samples(MetricSet::of(&[Metric::POWER])).unwrap()[0];
    assert_eq!((power.series.meaning, power.value), (Meaning::Point, Ok(133_000)));
    for metric in [Metric::FAN, Metric::MEM_FREE, Metric::ENERGY, Metric::ECC_CORRECTED, Metric::PROCESS_MEM_UTIL] {
        assert_eq!(session.probe(metric), Err(Absence::Unsupported), "{metric}");
    }
}

#[test]
fn an_old_kernel_has_no_labels_and_only_clock_levels() {
    let machine = Machine::new();
    machine.set(&[("hwmon/hwmon0/temp1_input", "50000"), ("pp_dpm_sclk", "0: 300Mhz\n1: 600Mhz *\n2: 900Mhz")]);
    let mut session = machine.attach();
    assert_eq!(session.value(Metric::TEMPERATURE), Some(Ok(50_000)));
    assert_eq!(session.value(Metric::SM_CLOCK), Some(Ok(600_000)));
    assert_eq!(session.value(Metric::MAX_SM_CLOCK), Some(Ok(900_000)));
}

#[test]
fn the_second_die_of_an_mi250_has_no_power_rather_than_zero() {
    let machine = Machine::new();
    machine.add_card(1, BUS_ID, "740C");
    machine.set(&[("hwmon/hwmon0/power1_average", "0")]);
    assert_eq!(machine.attach().probe(Metric::POWER), Err(Absence::Unsupported));
}

#[test]
fn a_file_that_fails_for_a_while_costs_only_its_own_samples() {
    let machine = Machine::new();
    machine.set(&[("gpu_busy_percent", "garbage"), ("mem_info_vram_total", "100"), ("mem_info_vram_used", "30")]);
    let mut session = machine.attach();
    assert_eq!(session.probe(Metric::GPU_UTIL), Ok(()));
    assert_eq!(session.value(Metric::GPU_UTIL), Some(Err(Absence::Failed)));
    assert_eq!(session.value(Metric::MEM_FREE), Some(Ok(70)));
    machine.set(&[("gpu_busy_percent", "7\n\0\0")]);
    assert_eq!(session.value(Metric::GPU_UTIL), Some(Ok(7000)));
}

#[test]
fn a_sleeping_card_is_left_alone_and_an_awake_one_is_only_reread() {
    let machine = Machine::new();
    machine.set(&[
        ("power/runtime_status", "suspended"),
        ("gpu_busy_percent", "12"),
        ("hwmon/hwmon3/freq1_input", "5000000"),
        ("ras/umc_err_count", "ue: 0\nce: 0"),
    ]);
    set_table(&machine, 4, 288, &[(24, &(1u64 << 16).to_le_bytes())]);
    let folders = ["", "hwmon/hwmon3", "ras"].map(|name| machine.path("sys/class/drm/card1/device").join(name));
    let metrics = [Metric::GPU_UTIL, Metric::SM_CLOCK, Metric::GRAPHICS_CLOCK, Metric::ENERGY, Metric::ECC_CORRECTED];
    let values = |session: &mut Session| -> Vec<_> {
        session.samples(MetricSet::of(&metrics)).unwrap().iter().map(|sample| sample.value).collect()
    };

    let mut session = None;
    let [_, read] = opened_and_read(&folders, || {
        let session = session.insert(machine.attach());
        assert_eq!(metrics.map(|metric| session.probe(metric)), [Ok(()); 5]);
        assert_eq!(values(session), [Err(Absence::Asleep); 5]);
    });
    assert!(read.iter().all(|name| name == "uevent"), "{read:?}");

    machine.set(&[("power/runtime_status", "active")]);
    let [opened, read] = opened_and_read(&folders, || {
        assert_eq!(values(session.as_mut().unwrap()), [12_000, 5000, 5000, 1000, 0].map(Ok));
    });
    assert_eq!(opened, [""; 0]);
    assert_eq!(read, ["gpu_busy_percent", "freq1_input", "gpu_metrics", "umc_err_count"]);
}

#[test]
fn a_card_that_comes_back_elsewhere_is_found_by_its_uuid() {
    let machine = Machine::new();
    machine.set(&[("unique_id", "1234"), ("gpu_busy_percent", "1")]);
    let mut session = machine.attach();
    machine.remove("sys/class/drm/card1");
    machine.add_card(1, BUS_ID, "73BF");
    assert_eq!(session.samples(MetricSet::of(&[Metric::GPU_UTIL])), Err(Lost));
    assert_eq!(session.source.attach(0), Err(Absence::Lost));

    machine.add_card(4, "0000:09:00.0", "73BF");
    machine.write("sys/class/drm/card4/device/unique_id", "1234\n");
    machine.write("sys/class/drm/card4/device/gpu_busy_percent", "2\n");
    assert_eq!(session.source.attach(0).unwrap().minor, Some(4));
    assert_eq!(session.value(Metric::GPU_UTIL), Some(Ok(2000)));
}

#[test]
fn errors_are_summed_over_blocks() {
    let machine = Machine::new();
    machine.set(&[
        ("ras/umc_err_count", "ue: 1\nce: 20\nde: 300"),
        ("ras/gfx_err_count", "ue: 2\nce: 40"),
        ("ras/features", "x"),
    ]);
    let mut session = machine.attach();
    assert_eq!(session.value(Metric::ECC_CORRECTED), Some(Ok(60)));
    assert_eq!(session.value(Metric::ECC_UNCORRECTED), Some(Ok(3)));
    machine.set(&[("ras/gfx_err_count", "")]);
    assert_eq!(session.value(Metric::ECC_CORRECTED), Some(Err(Absence::Failed)));
}

#[test]
fn the_energy_of_table_1_3_is_believed_only_on_an_mi200() {
    let machine = Machine::new();
    set_table(&machine, 3, 120, &[(24, &(9u64 << 16).to_le_bytes())]);
    assert_eq!(machine.attach().probe(Metric::ENERGY), Err(Absence::Unsupported));
    machine.add_card(1, BUS_ID, "740F");
    assert_eq!(machine.attach().value(Metric::ENERGY), Some(Ok(9000)));
}

#[test]
fn an_unknown_table_leaves_the_text_files_working() {
    let machine = Machine::new();
    machine.set(&[("gpu_busy_percent", "3")]);
    set_table(&machine, 9, 500, &[]);
    let mut session = machine.attach();
    assert_eq!(session.probe(Metric::THROTTLE_REASONS), Err(Absence::Unsupported));
    assert_eq!(session.value(Metric::GPU_UTIL), Some(Ok(3000)));
}

#[test]
fn the_share_of_throttled_samples_follows_the_share_of_throttled_ticks() {
    let machine = Machine::new();
    let set_ticks = |all: u32, at_power_limit: u32| {
        set_table(&machine, 6, 1664, &[(32, &all.to_le_bytes()), (40, &at_power_limit.to_le_bytes())]);
    };
    set_ticks(0, 0);
    let mut session = machine.attach();
    assert_eq!([(); 2].map(|()| session.value(Metric::THROTTLE_REASONS)), [None; 2]);
    let flags = (1..=20).map(|second| {
        set_ticks(second * 1000, second * 250);
        session.value(Metric::THROTTLE_REASONS).unwrap().unwrap()
    });
    assert_eq!(flags.collect::<Vec<_>>(), [0, throttle::POWER_CAP, 0, 0].repeat(5));
}

#[test]
fn errors_are_read_from_aca_where_a_block_has_no_other_count() {
    let machine = Machine::new();
    machine.set(&[("ras/aca_umc", "ue: 1\nce: 20\nde: 300"), ("ras/aca_gfx", "ue: 2\nce: 40\nde: 0")]);
    assert_eq!(machine.attach().value(Metric::ECC_CORRECTED), Some(Ok(60)));
    machine.set(&[("ras/umc_err_count", "ue: 1\nce: 25")]);
    assert_eq!(machine.attach().value(Metric::ECC_CORRECTED), Some(Ok(65)));
}

#[test]
fn a_table_that_describes_itself_gives_energy() {
    let machine = Machine::new();
    let energy = 6u64 << 20 | 7 << 10 | 1;
    set_table(
        &machine,
        9,
        24,
        &[(4, &1u32.to_le_bytes()), (8, &energy.to_le_bytes()), (16, &(9u64 << 16).to_le_bytes())],
    );
    assert_eq!(machine.attach().value(Metric::ENERGY), Some(Ok(9000)));
}

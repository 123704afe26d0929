use gpulse_core::{Absence, EventKind, MILLISECOND, Metric, MetricSet, SECOND};

use super::MIB;
use super::harness::Harness;
use crate::source::nvml::gpm;

#[test]
fn mig_instances_have_their_own_memory_and_processes() {
    let mut harness = Harness::new("mig=2 unprivileged=1; process=4 mem=10MiB; process=9 mem=20MiB instance=1");
    let partitions = harness.attach(0).unwrap().partitions;
    let found: Vec<_> = partitions.iter().map(|partition| (&partition.uuid[..17], partition.instance)).collect();
    assert_eq!(found, [("MIG-00000000-0000", Some(7)), ("MIG-00000000-0001", Some(8))]);
    harness.partition = Some(1);
    assert_eq!(
        [Metric::MEM_USED, Metric::MEM_TOTAL].map(|metric| harness.value(metric)),
        [Ok(20 * MIB), Ok(9984 * MIB)]
    );
    assert_eq!(harness.by_process(Metric::PROCESS_MEM_USED), [(Some(9), Ok(20 * MIB))]);
}

#[test]
fn under_mig_nothing_is_counted_twice_and_what_is_missing_says_why() {
    let mut harness = Harness::attached("mig=2 unprivileged=1");
    assert_eq!(harness.probe(Metric::MEM_USED), Err(Absence::NoPermission));
    assert_eq!(harness.value(Metric::POWER), Ok(70_000));
    for metric in [Metric::GPU_UTIL, Metric::ENC_UTIL, Metric::PROCESS_MEM_USED] {
        assert_eq!(harness.probe(metric), Err(Absence::Partitioned), "{metric}");
    }
    harness.partition = Some(0);
    for metric in [Metric::POWER, Metric::ENERGY, Metric::GPU_UTIL, Metric::PROCESS_SM_UTIL] {
        assert_eq!(harness.probe(metric), Err(Absence::Partitioned), "{metric}");
    }
}

#[test]
fn new_mig_instances_are_noticed() {
    let mut harness = Harness::attached("mig=1; from=1s mig=3");
    harness.value(Metric::POWER).unwrap();
    harness.wait(SECOND);
    assert!(harness.poll(Metric::POWER).is_lost);
    assert_eq!(harness.attach(0).unwrap().partitions.len(), 3);
}

#[test]
fn an_xid_is_given_once_on_its_own_gpu() {
    let mut harness = Harness::new("gpus=2; xid=48; gpu=1 from=1s xid=31; gpu=1 from=1s xid=43");
    for slot in 0..2 {
        harness.attach(slot).unwrap();
        harness.probe(Metric::POWER).unwrap();
    }
    for (slot, expected) in [(0, &[][..]), (1, &[31, 43]), (1, &[])] {
        harness.wait(SECOND);
        harness.slot = slot;
        assert_eq!(harness.poll(Metric::POWER).events, Vec::from_iter(expected.iter().copied().map(EventKind::Xid)));
    }
}

#[test]
fn gpm_gives_the_mean_of_each_window() {
    let mut harness = Harness::attached(
        "until=500ms sm_activity=24; sm_occupancy=2 tensor_activity=3 dram_activity=4.5
         pcie_tx=5 pcie_rx=6 nvlink_tx=7 nvlink_rx=8",
    );
    gpm::METRICS.iter().for_each(|metric| assert!(harness.probe(metric).is_ok()));
    assert_eq!(harness.read(gpm::METRICS, MetricSet::EMPTY).samples, []);
    harness.wait(50 * MILLISECOND);
    assert_eq!(harness.read(gpm::METRICS, MetricSet::EMPTY).samples, []);
    harness.wait(950 * MILLISECOND);
    let values: Vec<_> =
        harness.read(gpm::METRICS, MetricSet::EMPTY).samples.iter().map(|one| one.value.unwrap()).collect();
    assert_eq!(values, [12_000, 2_000, 3_000, 4_500, 5 * MIB, 6 * MIB, 7 * MIB, 8 * MIB]);
}

#[test]
fn gpm_works_on_a_mig_instance() {
    let mut harness = Harness::attached("mig=2 sm_activity=30; call=GpmSampleGet error=4");
    harness.partition = Some(1);
    harness.probe(Metric::SM_ACTIVITY).unwrap();
    harness.poll(Metric::SM_ACTIVITY);
    harness.wait(SECOND);
    assert_eq!(harness.value(Metric::SM_ACTIVITY), Ok(30_000));
}

#[test]
fn gpm_that_is_missing_or_withdrawn_says_why() {
    assert_eq!(Harness::attached("gpm=0").probe(Metric::SM_ACTIVITY), Err(Absence::Unsupported));
    assert_eq!(Harness::attached("call=GpmSampleGet error=4").probe(Metric::SM_ACTIVITY), Err(Absence::NoPermission));
    let mut harness = Harness::attached("from=1s call=GpmSampleGet error=4");
    harness.probe(Metric::SM_ACTIVITY).unwrap();
    harness.wait(SECOND);
    assert_eq!(harness.value(Metric::SM_ACTIVITY), Err(Absence::NoPermission));
}

#[test]
fn the_energy_of_a_module_is_not_taken_for_the_gpus() {
    let both = |script| [Metric::ENERGY, Metric::MODULE_ENERGY].map(|metric| Harness::attached(script).value(metric));
    assert_eq!(both("model=gh200"), [Err(Absence::Unsupported), Ok(1_000_000)]);
    assert_eq!(both(""), [Ok(1_000_000), Err(Absence::Unsupported)]);
}

#[test]
fn unified_memory_has_no_total_but_processes_have_their_share() {
    for script in ["model=gb10", "mem_total=0"] {
        let mut harness = Harness::attached(&format!("{script}; process=9 mem=3MiB"));
        assert_eq!(
            [Metric::MEM_USED, Metric::MEM_TOTAL].map(|metric| harness.probe(metric)),
            [Err(Absence::Unsupported); 2]
        );
        assert_eq!(harness.by_process(Metric::PROCESS_MEM_USED), [(Some(9), Ok(3 * MIB))]);
    }
}

#[test]
fn lesser_gpus_give_what_they_have() {
    let asked = [Metric::GPU_UTIL, Metric::MEM_USED, Metric::POWER, Metric::ENERGY, Metric::PROCESS_SM_UTIL];
    for (model, name, has) in [
        ("orin", "Orin (nvgpu)", [false; 5]),
        ("vgpu", "GRID A100-20C", [true, true, false, false, true]),
        ("wsl2", "\u{fffd}NVIDIA GeForce RTX 4090", [true, true, true, true, false]),
        ("pascal", "Tesla P100-PCIE-16GB", [true, true, true, false, true]),
    ] {
        let mut harness = Harness::new(&format!("model={model}"));
        assert_eq!(harness.attach(0).unwrap().name, name);
        assert_eq!(asked.map(|metric| harness.probe(metric).is_ok()), has, "{model}");
    }
}

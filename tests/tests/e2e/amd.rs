//! The commands, on synthetic AMD cards.

use gpulse_tests::{Finished, Sandbox};
use serde_json::{Value, json};

/// Adds an awake card that draws `watts`, on the PCI bus `bus`.
fn add_card(sandbox: &Sandbox, bus: u32, watts: u32) {
    for (name, text) in [
        ("uevent", format!("DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=0000:{bus:02x}:00.0")),
        ("unique_id", format!("{bus:x}00000000000000")),
        ("power/runtime_status", "active".into()),
        ("gpu_busy_percent", "42".into()),
        ("hwmon/hwmon4/power1_input", format!("{watts}000000")),
    ] {
        sandbox.write(&format!("sys/class/drm/card{bus}/device/{name}"), text + "\n");
    }
}

fn add_rocm_node(sandbox: &Sandbox, node: u32, bus: u32) {
    let folder = format!("sys/class/kfd/kfd/topology/nodes/{node}");
    sandbox.write(&format!("{folder}/gpu_id"), format!("{bus}\n"));
    sandbox.write(&format!("{folder}/properties"), format!("location_id {}\ndomain 0\n", bus << 8));
    std::fs::create_dir_all(sandbox.path("sys/class/kfd/kfd/proc")).unwrap();
}

fn recorded(sandbox: &Sandbox, options: &str) -> Value {
    sandbox.run(&format!("record --duration 1s -o amd.gpulse {options}")).ok();
    sandbox.run("report amd.gpulse --json").json()
}

#[test]
fn auto_records_amd_cards_beside_nvidia_ones() {
    let sandbox = Sandbox::with_nvml("");
    add_card(&sandbox, 0x11, 133);
    let report = recorded(&sandbox, "");
    let [nvidia, amd] = &report["gpus"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(nvidia["name"].as_str().unwrap().contains("NVIDIA"));
    assert_eq!([&amd["name"], &amd["uuid"]], ["AMD GPU 1002:74A1", "GPU-1100000000000000"]);
    assert_eq!(
        [&amd["metrics"]["power"]["mean"], &amd["metrics"]["gpu_util"]["max"]].map(Value::as_f64),
        [Some(133.0), Some(42.0)]
    );
}

#[test]
fn a_sleeping_card_has_reasons_in_place_of_values() {
    let sandbox = Sandbox::without_gpu();
    add_card(&sandbox, 0x11, 133);
    sandbox.write("sys/class/drm/card17/device/power/runtime_status", "suspended\n");
    assert_eq!(recorded(&sandbox, "--source amd")["gpus"][0]["energy_j"], Value::Null);
    let samples = sandbox.run("export amd.gpulse --format jsonl").json_lines();
    assert!(samples.iter().all(|sample| sample["value"].is_null()));
    assert!(samples.iter().any(|sample| sample["metric"] == "power" && sample["status"] == "asleep"));
}

#[test]
fn a_machine_with_no_amd_card_is_told_where_we_looked() {
    let finished = Sandbox::without_gpu().run("record --source amd --sysfs nowhere --duration 1s");
    assert_eq!(finished.code, Some(1));
    assert!(finished.stderr.contains("nowhere/class/drm") && finished.stderr.contains("amdgpu"), "{}", finished.stderr);
}

#[test]
fn a_job_is_charged_for_the_card_that_rocm_gives_it() {
    let sandbox = Sandbox::without_gpu();
    for (node, bus, watts) in [(2, 0x22, 500), (3, 0x11, 100)] {
        add_card(&sandbox, bus, watts);
        add_rocm_node(&sandbox, node, bus);
    }
    let job = "kfd=sys/class/kfd/kfd/proc/$$; mkdir $kfd; echo 4096 >vram; mv vram $kfd/vram_34
        for _ in $(seq 300); do gpulse export job.gpulse --format jsonl | grep -q pid && exit; sleep 0.3; done";
    let mut command = sandbox.gpulse("run -o job.gpulse --json job.json -- sh -c");
    Finished::of(command.arg(job).env("ROCR_VISIBLE_DEVICES", "0")).ok();
    let report: Value = serde_json::from_str(&sandbox.read("job.json")).unwrap();
    let [gpu] = &report["gpus"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(gpu["uuid"], "GPU-2200000000000000");
    assert_eq!([&report["job"]["gpus_used"], &report["job"]["peak_mem_used"]], [&json!(1), &json!(4096)]);
}

/// A Ryzen's GPU on the bus 0x11, and a discrete card.
fn desktop() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    for (node, bus, watts) in [(2, 0x22, 300), (3, 0x11, 40)] {
        add_card(&sandbox, bus, watts);
        add_rocm_node(&sandbox, node, bus);
    }
    sandbox.write("sys/class/drm/card17/device/gpu_metrics", [&[120, 0, 2, 1][..], &[0xFF; 116]].concat());
    sandbox
}

fn indices(report: &Value) -> Vec<u64> {
    report["gpus"].as_array().unwrap().iter().map(|gpu| gpu["index"].as_u64().unwrap()).collect()
}

#[test]
fn an_integrated_gpu_is_left_out_unless_it_is_asked_for_or_used() {
    let sandbox = desktop();
    let run = |flags, job| indices(&Finished::of(&mut sandbox.job(&format!("run -f --json - {flags}"), job)).json());
    assert_eq!(run("--require-gpu", "true"), [1]);
    assert_eq!(run("--require-gpu --gpus all", "true"), [0, 1]);
    let job = "kfd=sys/class/kfd/kfd/proc/$$; mkdir $kfd; echo 4096 >vram; mv vram $kfd/vram_17
        for _ in $(seq 300); do gpulse export job.gpulse --format jsonl | grep -q pid && exit; sleep 0.3; done";
    assert_eq!(run("-o job.gpulse", job), [0, 1]);
}

#[test]
fn a_phase_is_tied_to_the_card_that_hip_would_use() {
    let sandbox = Sandbox::without_gpu();
    for (node, bus) in [(2, 0x22), (3, 0x11), (4, 0x33)] {
        add_card(&sandbox, bus, 100);
        add_rocm_node(&sandbox, node, bus);
    }
    let job = "gpulse mark begin a --gpu 0; ROCR_VISIBLE_DEVICES=0,2 HIP_VISIBLE_DEVICES=1 gpulse mark begin b --gpu 0";
    Finished::of(&mut sandbox.job("run --require-gpu -o a.gpulse", job)).ok();
    let mut gpus = Vec::new();
    let mut note = |record: gpulse::Record<'_>| {
        if let gpulse::Record::Mark(mark) = record {
            gpus.push(mark.gpu);
        }
    };
    gpulse_core::codec::Decoder::new(vec![0; 1 << 20])
        .feed(&std::fs::read(sandbox.path("a.gpulse")).unwrap(), &mut note);
    assert_eq!(gpus, [Some(1), Some(2)]);
}

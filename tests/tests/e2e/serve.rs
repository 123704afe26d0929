//! `gpulse serve`, scraped over loopback. The step `prometheus` has the real one do so.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use gpulse_tests::{Running, Sandbox, eventually, root};
use rustix::process::Signal;

struct Exporter {
    running: Running,
    address: String,
}

impl Exporter {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut running = Running::start(&mut sandbox.gpulse(&format!("serve --listen 0 {flags}")));
        let mut lines = BufReader::new(running.child().stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.split_once("http://")?.1.replace("/metrics", ""))).unwrap();
        Self { running, address }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }

    fn get(&self, path: &str) -> String {
        let (mut stream, mut answer) = (self.connect(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn scrape(&self) -> Page {
        Page(self.get("/metrics").split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The first page on which `selector` finds these values.
    #[track_caller]
    fn wait_for(&self, selector: &str, values: &[f64]) -> Page {
        eventually(&format!("{selector} is {values:?}"), || {
            Some(self.scrape()).filter(|page| page.values(selector) == values)
        })
    }
}

#[derive(Debug)]
struct Page(String);

impl Page {
    fn series(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| !line.starts_with('#'))
    }

    /// `selector` is a name, and then any labels as `name=value`.
    fn values(&self, selector: &str) -> Vec<f64> {
        let mut words = selector.split(' ');
        let name = words.next();
        let labels: Vec<_> = words.map(|label| label.replace('=', "=\"") + "\"").collect();
        let is_meant = |line: &&str| line.split(['{', ' ']).next() == name && labels.iter().all(|it| line.contains(it));
        self.series().filter(is_meant).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }
}

#[test]
fn readings_are_in_base_units_and_what_is_absent_is_left_out() {
    let sandbox = Sandbox::with_nvml("util=37 mem=1GiB tensor_activity=25 pcie_tx=2; process=1 mem=1GiB");
    let exporter = Exporter::start(&sandbox, "--metrics default,gpm");
    let page = exporter.wait_for("gpulse_gpu_tensor_activity_ratio gpu=0", &[0.25]);
    assert_eq!(page.values("gpulse_gpu_utilization_ratio uuid=GPU-00000000-0000-4000-8000-000000000000"), [0.37]);
    assert_eq!(page.values("gpulse_gpu_sm_clock_hertz"), [1.98e9]);
    assert_eq!(page.values("gpulse_gpu_memory_used_bytes"), [2f64.powi(31)]);
    assert!(!page.0.contains("fan") && !page.0.contains("pid=") && !page.0.contains("replay"), "{page:?}");
    assert!(exporter.address.starts_with("127.0.0.1:") && exporter.get("/health").starts_with("HTTP/1.1 200"));
    assert!(exporter.get("/other").starts_with("HTTP/1.1 404"));
}

#[test]
fn the_peak_sees_spikes_that_are_shorter_than_a_scrape() {
    let sandbox = Sandbox::with_nvml("power=100 throttle=0x20; every=730ms until=40ms power=600");
    let exporter = Exporter::start(&sandbox, "");
    exporter.wait_for("gpulse_gpu_power_peak_watts", &[600.0]);
    let page = eventually("time is counted", || {
        Some(exporter.scrape())
            .filter(|page| page.values("gpulse_gpu_throttled_seconds_total reason=thermal") > vec![2.0])
    });
    assert_eq!(page.values("gpulse_gpu_throttled_seconds_total reason=power_cap"), [0.0]);
    assert!(page.values("gpulse_gpu_energy_joules_total")[0] > 100.0);
}

#[test]
fn dcgm_s_names_come_with_its_units_and_labels() {
    let sandbox = Sandbox::with_nvml("gpus=2; util=37 mem=1GiB energy=1000; gpu=1 mig=2; gpu=0 if=error xid=79");
    sandbox.write("jobs/0", "17\n18\n\n17\n");
    let exporter = Exporter::start(&sandbox, "--names dcgm --hpc-job-mapping-dir jobs");
    exporter.wait_for("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE gpu=0", &[0.0, 0.0]);
    sandbox.write("error", "");
    let page = exporter.wait_for("DCGM_FI_DEV_XID_ERRORS err_code=79 hpc_job=18", &[79.0]);
    assert_eq!(page.values("DCGM_FI_DEV_FB_USED gpu=0"), [1024.0; 2]);
    assert!(page.values("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION gpu=1")[0] >= 1e6);
    assert_eq!(page.values("DCGM_FI_DEV_POWER_USAGE gpu=1").len(), 1, "power counts once under MIG");

    let instance = page.series().find(|line| line.contains("GPU_I_ID")).unwrap();
    let labels: Vec<_> = instance.split(['{', ',']).filter_map(|part| Some(part.split_once('=')?.0)).collect();
    assert_eq!(
        labels.join(" "),
        "gpu UUID pci_bus_id device modelName GPU_I_PROFILE GPU_I_ID Hostname DCGM_FI_DRIVER_VERSION"
    );
    let id = instance.split("GPU_I_ID=\"").nth(1).unwrap().split('"').next().unwrap();
    sandbox.write(&format!("jobs/1.{id}"), "19");
    exporter.wait_for(
        "DCGM_FI_DEV_FB_USED hpc_job=19 device=nvidia1 GPU_I_PROFILE=1g.10gb",
        &page.values(&format!("DCGM_FI_DEV_FB_USED GPU_I_ID={id}")),
    );
}

#[test]
fn a_hung_gpu_has_no_values_and_keeps_its_xid() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=0 if=error xid=119; gpu=0 if=trouble fault=hang");
    let exporter = Exporter::start(&sandbox, "");
    exporter.wait_for("gpulse_gpu_up", &[1.0, 1.0]);
    sandbox.write("error", "");
    exporter.wait_for("gpulse_gpu_xid_errors_total xid=119 cause=system", &[1.0]);
    let trouble = sandbox.write("trouble", "");
    exporter.wait_for("gpulse_gpu_status status=hung", &[1.0, 0.0]);
    let page = exporter.wait_for("gpulse_gpu_power_watts", &[70.0]);
    assert!(page.values("gpulse_gpu_memory_total_bytes gpu=0").is_empty());
    assert!(page.values("gpulse_gpu_last_sample_age_seconds gpu=0")[0] > 1.0);
    assert_eq!(page.values("gpulse_gpu_xid_errors_total gpu=0"), [1.0]);
    assert!(exporter.get("/health").ends_with("\r\n\r\nOK\nGPU 0: hung\nGPU 1: ok\n"));
    std::fs::remove_file(trouble).unwrap();
    exporter.wait_for("gpulse_gpu_up", &[1.0, 1.0]);
}

#[test]
fn it_answers_while_the_driver_will_not_start() {
    let sandbox = Sandbox::with_nvml("unless=awake call=Init fault=hang");
    let exporter = Exporter::start(&sandbox, "");
    assert_eq!(exporter.scrape().values("gpulse_gpus"), [0.0]);
    assert!(exporter.get("/health").starts_with("HTTP/1.1 503"));
    sandbox.write("awake", "");
    exporter.wait_for("gpulse_gpu_up", &[1.0]);
}

#[test]
fn past_the_cap_the_processes_with_least_memory_are_only_counted() {
    let sandbox = Sandbox::with_nvml("process=5000000..5000050 mem=1MiB; process=6000000 mem=2GiB");
    let page = Exporter::start(&sandbox, "--processes 3")
        .wait_for("gpulse_process_memory_used_bytes pid=6000000", &[2f64.powi(31)]);
    assert_eq!(page.values("gpulse_process_memory_used_bytes").len(), 3);
    assert_eq!(page.values("gpulse_processes_omitted"), [48.0]);
}

#[test]
fn it_records_what_it_serves_and_both_name_the_owners() {
    let sandbox = Sandbox::with_nvml("power=350; process=@pids mem=1GiB");
    sandbox.write("job.sh", "echo $$ >pids; read -r line");
    let _job = Running::start(sandbox.command("sh").arg("job.sh").env("SLURM_JOB_ID", "4711").stdin(Stdio::piped()));
    let mut exporter = Exporter::start(&sandbox, "--processes -o node.gpulse --rotate-age 1s --keep 100");
    let page = exporter.wait_for("gpulse_process_memory_used_bytes job_id=4711", &[2f64.powi(30)]);
    assert!(page.0.contains(r#"label="sh job.sh""#) && page.0.contains(",user="), "{page:?}");
    sandbox.wait_for("node-000002.gpulse");
    exporter.running.signal(Signal::TERM);
    exporter.running.finish().ok();

    let report = sandbox.report("node-000001.gpulse node-000002.gpulse").unwrap();
    assert_eq!(report["gpus"][0]["metrics"]["power"]["max"], 350.0);
    let process = &report["processes"][0];
    assert_eq!((&process["command"], &process["job_id"]), (&"sh".into(), &"4711".into()));
    assert!(report["inputs"].as_array().unwrap().iter().all(|input| input["cut"] == false), "{report}");
}

#[test]
fn one_that_cannot_listen_touches_no_recording() {
    let sandbox = Sandbox::with_nvml("");
    let first = Exporter::start(&sandbox, "");
    let second = sandbox.run(&format!("serve --listen {} -o node.gpulse --rotate-age 1d", first.address));
    assert_eq!(second.code, Some(1), "{second:?}");
    assert!(!sandbox.path("node-000001.gpulse").exists());
}

/// Whether any process has the fake NVML loaded for this sandbox.
fn is_driver_held(sandbox: &Sandbox) -> bool {
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).any(|process| {
        process.join("cwd/lib").canonicalize().ok() == sandbox.path("lib").canonicalize().ok()
            && std::fs::read_to_string(process.join("maps")).is_ok_and(|maps| maps.contains("fake_nvml"))
    })
}

#[test]
fn a_signal_releases_the_driver_until_another_and_the_counters_carry_on() {
    let sandbox = Sandbox::with_nvml("if=was-reset reset=1 temperature=50");
    let mut exporter = Exporter::start(&sandbox, "");
    let energy = |page: Page| page.values("gpulse_gpu_energy_joules_total").pop();
    let before = eventually("energy is counted", || energy(exporter.scrape()).filter(|&joules| joules > 200.0));
    assert!(is_driver_held(&sandbox));

    exporter.running.signal(Signal::USR1);
    let page = exporter.wait_for("gpulse_gpu_status status=released", &[1.0]);
    assert!(!page.0.contains("celsius") && exporter.get("/health").starts_with("HTTP/1.1 200"));
    eventually("the driver is let go of", || (!is_driver_held(&sandbox)).then_some(()));

    sandbox.write("was-reset", "");
    exporter.running.signal(Signal::USR2);
    exporter.wait_for("gpulse_gpu_temperature_celsius", &[50.0]);
    assert!(eventually("energy is back", || energy(exporter.scrape())) >= before);
    exporter.running.signal(Signal::TERM);
    exporter.running.finish().ok();
}

#[test]
fn silent_slow_and_oversized_requests_hold_nothing_up() {
    let sandbox = Sandbox::with_nvml("");
    let mut exporter = Exporter::start(&sandbox, "");
    let mut idlers: Vec<_> = (0..300).map(|_| exporter.connect()).collect();
    idlers.iter_mut().step_by(2).for_each(|stream| _ = stream.write_all(b"GET /metr"));
    assert!(exporter.get(&format!("/{}", "a".repeat(1 << 20))).starts_with("HTTP/1.1 431"));
    assert_eq!(exporter.scrape().values("gpulse_released"), [0.0]);
    assert!(std::fs::read_dir(format!("/proc/{}/fd", exporter.running.child().id())).unwrap().count() < 150);
}

#[test]
fn an_amd_card_is_exported_beside_an_nvidia_one() {
    let sandbox = Sandbox::with_nvml("");
    for (name, text) in [
        ("uevent", "DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=0000:11:00.0\n"),
        ("power/runtime_status", "active\n"),
        ("hwmon/hwmon4/power1_input", "133000000\n"),
    ] {
        sandbox.write(&format!("sys/class/drm/card3/device/{name}"), text);
    }
    Exporter::start(&sandbox, "").wait_for("gpulse_gpu_power_watts", &[70.0, 133.0]);
    Exporter::start(&sandbox, "--names dcgm").wait_for("DCGM_FI_DEV_POWER_USAGE gpu=1 device=card3", &[133.0]);
}

#[test]
fn every_series_of_a_replay_says_so() {
    let sandbox = Sandbox::without_gpu();
    std::fs::copy(root().join("host/assets/demo.gpulse"), sandbox.path("demo")).unwrap();
    let page = Exporter::start(&sandbox, "--names dcgm --source replay:demo").wait_for("gpulse_gpu_up", &[1.0]);
    assert!(page.0.contains("DCGM_FI_DEV_") && page.series().all(|line| line.contains("replay=\"true\"")), "{page:?}");
}

#[test]
fn what_cannot_come_right_is_an_error() {
    let sandbox = Sandbox::with_nvml("");
    let first = Exporter::start(&sandbox, "");
    let second = sandbox.run(&format!("serve --listen {}", first.address));
    assert!(second.code == Some(1) && second.stderr.contains("--listen"), "{second:?}");
    assert_eq!(sandbox.run("serve --listen 0 --gpus 9").code, Some(2));
    assert_eq!(sandbox.run("serve --listen 0 --source replay:nonesuch").code, Some(1));
}

use super::*;

const MEMORY: Metric = Metric::PROCESS_MEM_USED;
const SHARE: Metric = Metric::PROCESS_SM_UTIL;
const MIB: i64 = 1 << 20;

impl Machine {
    fn set_client(&self, (pid, descriptor): (u32, u32), id: u32, vram_mib: u32, busy_ms: u64) {
        let link = format!("proc/{pid}/fd/{descriptor}");
        if !self.path(&link).is_symlink() {
            self.link(&link, "/dev/dri/renderD128");
        }
        let identity = format!("drm-driver:\tamdgpu\ndrm-pdev:\t{BUS_ID}\ndrm-client-id:\t{id}\n");
        let figures = format!("drm-resident-vram:\t{vram_mib} MiB\ndrm-engine-gfx:\t{} ns\n", busy_ms * 1_000_000);
        self.write(&format!("proc/{pid}/fdinfo/{descriptor}"), identity + &figures);
    }

    fn set_kfd(&self, name: &str, number: i64) {
        self.write(&format!("sys/class/kfd/kfd/proc/{name}"), format!("{number}\n"));
    }
}

#[test]
fn distinct_clients_add_up_and_a_shared_one_counts_once() {
    let machine = Machine::new();
    machine.set_client((70, 3), 1, 100, 0);
    machine.set_client((70, 4), 1, 100, 0);
    machine.set_client((70, 5), 2, 30, 0);
    machine.set_client((80, 3), 3, 500, 0);
    machine.set_client((81, 3), 3, 500, 0);
    let found = machine.attach().by_pid(MEMORY);
    assert!(
        matches!(found[..], [(70, Ok(own)), (80 | 81, Ok(shared))] if (own, shared) == (130 * MIB, 500 * MIB)),
        "{found:?}"
    );
}

#[test]
fn opening_the_card_or_using_another_is_not_using_it() {
    let machine = Machine::new();
    machine.set_client((70, 3), 1, 2, 0);
    machine.set_client((71, 3), 2, 100, 5);
    machine.write(
        "proc/71/fdinfo/3",
        "drm-driver:\tamdgpu\ndrm-pdev:\t0000:09:00.0\ndrm-client-id:\t2\ndrm-engine-gfx:\t5 ns\n",
    );
    let mut session = machine.attach();
    assert_eq!(session.by_pid(MEMORY), []);
    machine.set_client((70, 3), 1, 2, 1);
    assert_eq!(session.by_pid(MEMORY), [(70, Ok(2 * MIB))]);
}

#[test]
fn busy_time_is_a_share_of_the_time_since_it_was_last_asked_for() {
    let machine = Machine::new();
    machine.set_client((70, 3), 1, 100, 9000);
    let mut session = machine.attach();
    assert_eq!(session.by_pid(SHARE), []);
    session.by_pid(MEMORY);
    for (busy_ms, share) in [(9500, 25_000), (9400, 0), (9600, 10_000), (20_000, 100_000)] {
        machine.set_client((70, 3), 1, 100, busy_ms);
        assert_eq!(session.by_pid(SHARE), [(70, Ok(share))]);
    }
}

#[test]
fn a_descriptor_that_comes_to_mean_another_file_ends_its_client() {
    let machine = Machine::new();
    machine.set_client((70, 3), 1, 100, 0);
    let mut session = machine.attach();
    assert_eq!(session.by_pid(MEMORY), [(70, Ok(100 * MIB))]);
    machine.write("proc/70/fdinfo/3", "pos:\t0\n");
    assert_eq!(session.by_pid(MEMORY), [(70, Err(Absence::Gone))]);
    machine.set_client((70, 9), 1, 100, 0);
    assert_eq!(session.by_pid(MEMORY), [(70, Ok(100 * MIB))]);
}

#[test]
fn rocm_processes_are_summed_over_partitions_and_never_with_fdinfo() {
    let machine = Machine::new();
    machine.add_node(1, 51, 0x300);
    machine.add_node(2, 52, 0x301);
    for (name, number) in [("70/vram_51", 300 * MIB), ("70/vram_52", 100 * MIB), ("70/stats_51/cu_occupancy", 20)] {
        machine.set_kfd(name, number);
    }
    machine.set_client((70, 3), 1, 390, 0);
    machine.set_kfd("71/vram_51", 0);
    machine.set_kfd("71/vram_99", MIB);
    machine.set_kfd("72/vram_52", MIB);
    machine.set_client((72, 3), 2, 50, 0);
    let mut session = machine.attach();
    assert_eq!(session.by_pid(MEMORY), [(70, Ok(400 * MIB)), (72, Ok(50 * MIB))]);
    assert_eq!(session.by_pid(SHARE), [(70, Ok(25_000)), (72, Err(Absence::Unsupported))]);
}

#[test]
fn in_a_container_a_process_is_not_listed_under_two_pids() {
    let machine = Machine::new();
    machine.link("proc/self/ns/pid", "pid:[4026532999]");
    machine.add_node(1, 51, 0x300);
    machine.set_kfd("90210/vram_51", 300 * MIB);
    let mut session = machine.attach();
    assert_eq!(session.by_pid(MEMORY), [(90210, Ok(300 * MIB))]);
    machine.set_client((7, 3), 1, 300, 0);
    assert_eq!(session.by_pid(MEMORY), [(7, Ok(300 * MIB)), (90210, Err(Absence::Gone))]);
    assert_eq!(session.by_pid(SHARE), [(7, Err(Absence::Unattributable))]);
}

#[test]
fn the_files_of_processes_stay_open_and_occupancy_wakes_no_card() {
    let machine = Machine::new();
    machine.set(&[("power/runtime_status", "active")]);
    machine.add_node(1, 51, 0x300);
    machine.set_kfd("70/vram_51", MIB);
    machine.set_kfd("70/stats_51/cu_occupancy", 4);
    let folders = ["70", "70/stats_51"].map(|name| machine.path("sys/class/kfd/kfd/proc").join(name));
    let mut session = machine.attach();
    assert_eq!(session.by_pid(SHARE), [(70, Ok(10_000))]);
    machine.set(&[("power/runtime_status", "suspended")]);
    let [_, read] = opened_and_read(&folders, || assert_eq!(session.by_pid(SHARE), [(70, Err(Absence::Asleep))]));
    assert_eq!(read, ["vram_51"]);
    machine.set(&[("power/runtime_status", "active")]);
    let [opened, _] = opened_and_read(&folders, || assert_eq!(session.by_pid(SHARE), [(70, Ok(10_000))]));
    assert_eq!(opened, [""; 0]);
}

#[test]
fn more_processes_than_files_that_are_kept_are_all_read() {
    let machine = Machine::new();
    machine.add_node(1, 51, 0x300);
    (1..=100).for_each(|pid| machine.set_kfd(&format!("{pid}/vram_51"), pid));
    let mut session = machine.attach();
    let expected: Vec<_> = (1..=100).map(|pid| (pid, Ok(pid.into()))).collect();
    assert_eq!([session.by_pid(MEMORY), session.by_pid(MEMORY)], [expected.clone(), expected]);
}

//! `gpulse top`, in a pseudo-terminal and as one frame.

use gpulse_tests::{Running, Sandbox, Terminal, eventually, root};
use rustix::process::Signal;
use serde_json::json;

/// No process can have these pids, so nothing of this machine shows.
const NODE: &str = "gpus=8; gpu=0 util=90 power=350 sm_activity=71 tensor_activity=33 temperature=61; \
    gpu=0 process=5000001 mem=20GiB; gpu=1 util=5; gpu=1 process=5000002 mem=75GiB; gpu=2 util=100 power=700 throttle=0x4; \
    gpu=2 process=5000003 mem=2GiB; gpu=3 if=trouble fault=hang; gpu=4 if=trouble fault=lost";
const DOWN: &str = "\x1b[B";
const END: &str = "\x1b[F";
const LEFT: &str = "\x1b[D";

/// A screen without what depends on the time or on the machine.
fn steady(text: &str) -> String {
    let headings = text.lines().nth(1).unwrap_or_default();
    let column =
        |heading: &str, width: usize| headings.find(heading).map(|at| at + heading.len() - width..at + heading.len());
    let changing = [column("History", 8), column("Energy", 7)];
    let gpu_lines = 2..text.lines().position(|line| line.contains(" power, last") || line.contains("PID")).unwrap_or(0);
    let steady_line = |(number, line): (usize, &str)| -> String {
        let is_changing = |at: usize| changing.iter().flatten().any(|column| column.contains(&at));
        match number {
            0 => line.rsplit("  ").next().unwrap().to_owned(),
            _ if gpu_lines.contains(&number) => {
                line.chars().enumerate().map(|(at, c)| if is_changing(at) { '~' } else { c }).collect()
            }
            _ if line.ends_with("samples a second") => line.rsplit_once(',').unwrap().0.to_owned(),
            _ => line.trim_end_matches(|c| c == ' ' || ('⠀'..='⣿').contains(&c)).to_owned(),
        }
    };
    text.lines().enumerate().map(|line| steady_line(line) + "\n").collect()
}

/// Waits until the screen is as the snapshot of this name. It takes a few frames for every value to come.
fn assert_screen(terminal: &mut Terminal, name: &str) {
    let path = root().join(format!("tests/tests/e2e/snapshots/e2e__top__{name}.snap"));
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    let screen = steady(&terminal.settle(|text| stored.ends_with(&format!("---\n{}", steady(text)))));
    insta::assert_snapshot!(name, screen);
}

fn has_colour(terminal: &mut Terminal) -> bool {
    let screen = terminal.screen();
    (0..24).any(|row| (0..80).any(|column| screen.cell(row, column).unwrap().fgcolor() != vt100::Color::Default))
}

#[test]
fn eight_gpus_fit_and_the_keys_and_the_others_go_on_when_some_fail() {
    let sandbox = Sandbox::with_nvml(&format!("{NODE}; gpu=7 if=later power=123"));
    let mut top = Terminal::start(&sandbox, 80, 24, "gpulse top");
    assert_screen(&mut top, "eight_gpus");
    assert!(has_colour(&mut top) && top.text().contains(|c| ('⠁'..='⣿').contains(&c)));

    sandbox.write("trouble", "");
    top.press("?");
    top.wait_for(&["Press any key to go back", "tensor cores"]);
    top.press("x");
    let frame = top.wait_for(&[" hung\n", " lost\n"]);
    let hung = frame.lines().find(|line| line.ends_with(" hung")).unwrap();
    assert!(hung.starts_with("  3 ") && !hung.contains('%'), "{frame}");
    sandbox.write("later", "");
    top.press(LEFT);
    top.wait_for(&["GPU 7 power", "123/700"]);
    top.press("q");
    assert!(top.finish().success() && top.is_restored());
}

#[test]
fn sixteen_gpus_with_partitions_and_a_thousand_processes_stay_usable() {
    let script =
        "gpus=16; gpu=15 mig=7; gpu=0 process=5000000..5001000 mem=8MiB; gpu=15 process=6000000 instance=6 mem=1GiB";
    let sandbox = Sandbox::with_nvml(script);
    let mut top =
        Terminal::start(&sandbox, 80, 24, "gpulse top --metrics gpu_util,power,mem_used,mem_total,process_mem_used");
    top.wait_for(&["History", "Energy", "1-4 of 1001 processes"]);
    top.press(&format!("{LEFT}{END}"));
    assert_screen(&mut top, "sixteen_gpus");
    top.press("/500077\r");
    top.wait_for(&["of 10 processes with \"500077\"", "5000770"]);
    top.press("r");
    top.wait_for(&["reversed", "5000779"]);

    top.resize(132, 60);
    let frame = top.wait_for(&["10 processes with", "MIG 1g", "GPU 15 power", "5000770", "q quit"]);
    assert!(frame.lines().nth(59).unwrap().contains("10 processes"), "{frame}");
    top.resize(30, 8);
    top.wait_for(&["1-3 of 10 processes"]);
}

#[test]
fn a_process_shows_with_its_owner_and_its_whole_command_as_text() {
    let sandbox = Sandbox::with_nvml("util=50; process=@pids mem=2GiB");
    let argument = format!("--key=\x1b[2J{}-end", "x".repeat(200));
    sandbox.write("train.sh", "echo $$ > pids; read line");
    let mut command = sandbox.command("sh");
    command.args(["train.sh", &argument]).env("SLURM_JOB_ID", "4242").stdin(std::process::Stdio::piped());
    let mut job = Running::start(&mut command);
    eventually("it has started", || {
        std::fs::read_to_string(sandbox.path("pids")).ok().filter(|pid| pid.ends_with('\n'))
    });

    let mut top = Terminal::start(&sandbox, 120, 24, "gpulse top");
    top.wait_for(&["User", "CPU", "Time", " 4242 ", "sh train.sh --key=?[2Jxxx"]);
    top.press(&format!("{DOWN}\r"));
    top.wait_for(&["Job        4242", "xxx-end"]);

    // A name or a label that is slow in coming is not waited for.
    let frame = eventually("the label has come", || {
        Some(sandbox.run("top --json").json()).filter(|frame| frame["processes"][0]["label"] == "sh train.sh")
    });
    let process = &frame["processes"][0];
    assert_eq!((&process["pid"], &process["gpu"]), (&json!(job.pid().as_raw_nonzero().get()), &json!(0)));
    assert_eq!((&process["uid"], &process["job_id"]), (&json!(rustix::process::getuid().as_raw()), &json!("4242")));
    assert_eq!(process["metrics"]["mem_used"], 2_u64 << 30);
    assert!(!frame.to_string().contains("--key"));
}

#[test]
fn it_restores_the_terminal_however_it_ends() {
    let sandbox = Sandbox::with_nvml("");
    let endings: [&dyn Fn(&mut Terminal); 4] =
        [&|top| top.press("\x03"), &|top| top.press("\x1c"), &|top| top.signal(Signal::TERM), &|top| {
            top.signal(Signal::USR1)
        }];
    for end in endings {
        let mut top = Terminal::start(&sandbox, 80, 24, "gpulse top");
        top.wait_for(&["free"]);
        assert!(!top.is_restored());
        end(&mut top);
        assert!(top.finish().success() && top.is_restored(), "{top:?}");
    }
    let sandbox = Sandbox::without_gpu();
    let mut top = Terminal::start(&sandbox, 200, 24, "gpulse top");
    assert!(top.finish().code() == Some(1) && top.is_restored() && top.text().contains("gpulse: error: "), "{top:?}");
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.write("script", "set -m; gpulse top; echo in the shell; read line; fg");
    let mut top = Terminal::start(&sandbox, 80, 24, "bash script");
    top.wait_for(&["free"]);
    top.press("\x1a");
    top.wait_for(&["in the shell"]);
    assert!(top.is_restored());
    top.press("\r");
    top.wait_for(&["free", "q quit"]);
    top.press("q");
    assert!(top.finish().success() && top.is_restored(), "{top:?}");
}

#[test]
fn it_respects_no_color_and_a_locale_without_unicode() {
    let sandbox = Sandbox::with_nvml(NODE);
    let mut top = Terminal::start(&sandbox, 80, 24, "NO_COLOR=1 LC_ALL=C gpulse top");
    let frame = top.wait_for(&["History", "samples a second", "[power cap]", "q quit"]);
    assert!(frame.is_ascii() && !has_colour(&mut top), "{frame}");
}

#[test]
fn a_replay_says_so_and_keeps_its_last_frame() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write(
        "log.csv",
        "timestamp, index, power.draw [W]\n2026/01/01 00:00:00.0, 0, 100\n2026/01/01 00:00:01.5, 0, 222\n",
    );
    let mut top = Terminal::start(&sandbox, 80, 24, "gpulse top --source replay:log.csv");
    top.wait_for(&["The replay has ended", "222", "peak 222 W"]);
    assert!(sandbox.run("top --source replay:log.csv").ok().stdout.starts_with("A replay, not a live GPU"));
    assert_eq!(sandbox.run("top --json --source replay:log.csv").json()["replay"], true);
}

#[test]
fn one_frame_is_text_or_json() {
    let sandbox = Sandbox::with_nvml(NODE);
    sandbox.write("trouble", "");
    let text = sandbox.run("top --gpus 0,1,2,4,5").ok().stdout;
    let tables: Vec<_> = text.lines().skip(1).filter(|line| !line.contains("cannot reach")).collect();
    insta::assert_snapshot!(tables.join("\n"));

    let frame = sandbox.run("top --json --gpus 0,4").json();
    let (busy, lost) = (&frame["gpus"][0], &frame["gpus"][1]);
    assert_eq!((&busy["status"], &busy["name"]), (&json!("ok"), &json!("NVIDIA H100 80GB HBM3")));
    assert_eq!((&busy["metrics"]["power"], &busy["metrics"]["sm_activity"]), (&json!(350.0), &json!(71.0)));
    assert_eq!((&lost["status"], &lost["metrics"]["power"]), (&json!("lost"), &json!(null)));

    let mut top = Terminal::start(&sandbox, 50, 24, "gpulse top --once --gpus 0");
    assert!(top.finish().success() && top.is_restored());
    assert!(!(0..24).any(|row| top.screen().row_wrapped(row)) && top.text().contains("350/700"), "{top:?}");
}

//! Frames of scripted records, on a scripted clock.

use gpulse_core::{
    Clock, Event, EventKind, Fault, Gpu, MILLISECOND, Meaning, Metric, Origin, Process, Record, SECOND, Sample, Series,
    Sink, Time, Watermark, throttle,
};
use jiff::tz::TimeZone;
use ratatui::layout::Size;

use super::state::State;
use super::theme::Theme;
use super::view::View;
use super::{keys, screen};
use crate::Config;

const UNICODE: Theme = Theme { has_colour: true, has_unicode: true };
const ASCII: Theme = Theme { has_colour: false, has_unicode: false };
const GIB: i64 = 1 << 30;
const END: Clock = Clock { time: Time::from_us(40 * SECOND), unix_us: 40 * SECOND };

/// Forty seconds of a node. GPU 0 trains in bursts, 1 is held and idle, 2 is capped, 3 hangs, and the rest are free.
fn node(gpus: u16) -> State {
    let mut state = State::new(&Config::default().with_optional_gpm());
    let mut origin = Origin::new("nvml");
    origin.host = "node-7";
    origin.driver = "580.178.04";
    state.record(Record::Origin(origin));
    for index in 0..gpus {
        let mut gpu = Gpu::new(index);
        gpu.name = "NVIDIA H100 80GB HBM3";
        state.record(Record::Gpu(gpu));
    }
    for (pid, user, label) in
        [(100, "ada", "python3 train.py"), (101, "bob", "python3 \x1b[2J学习.py"), (102, "cy", "gmx")]
    {
        let mut process = Process::new(pid, "");
        process.owner.user = user;
        process.owner.label = label;
        process.owner.job_id = "4242";
        state.record(Record::Process(process));
    }
    for second in 0..=40 {
        let time = Time::from_us(second * SECOND);
        if second == 25 {
            state.record(Record::Event(Event::new(time, Some(3), EventKind::Fault(Fault::Hung))));
        }
        for gpu in (0..gpus).filter(|&gpu| gpu != 3 || second < 25) {
            read(&mut state, gpu, time, (gpu == 0 && second % 10 < 7) || gpu == 2);
        }
        state.flush();
    }
    state
}

fn read(state: &mut State, gpu: u16, time: Time, is_busy: bool) {
    for tick in -49..=0 {
        let time = time.plus(tick * 20 * MILLISECOND);
        let is_spike = time.as_us() == 28_500 * MILLISECOND;
        let watts = if is_spike { 780 } else { 70 + 530 * i64::from(is_busy) };
        state.sample(Sample::new(time, Series::new(gpu, Metric::POWER, Meaning::Filtered), Ok(watts * 1000)));
    }
    let share = |percent: i64| i64::from(is_busy) * percent * 1000;
    let held = [22 * GIB, 75 * GIB, 3 * GIB].get(usize::from(gpu)).copied();
    for (metric, value) in [
        (Metric::GPU_UTIL, share(100)),
        (Metric::SM_ACTIVITY, share(83)),
        (Metric::TENSOR_ACTIVITY, share(41)),
        (Metric::MEM_USED, held.unwrap_or(0)),
        (Metric::MEM_TOTAL, 80 * GIB),
        (Metric::POWER_LIMIT, 700_000),
        (Metric::TEMPERATURE, 40 * Metric::TEMPERATURE.info().unwrap().unit.scale()),
        (Metric::THROTTLE_REASONS, if gpu == 2 { throttle::POWER_CAP } else { 0 }),
    ] {
        state.sample(Sample::new(time, Series::new(gpu, metric, Meaning::Point), Ok(value)));
    }
    if let Some(held) = held {
        for (metric, value) in [(Metric::PROCESS_MEM_USED, held), (Metric::PROCESS_SM_UTIL, share(97))] {
            let series = Series::new(gpu, metric, Meaning::Point).of_process(100 + u32::from(gpu));
            state.sample(Sample::new(time, series, Ok(value)));
        }
    }
    state.record(Record::Watermark(Watermark { gpu, time }));
}

fn frame(state: &State, typed: &str, theme: Theme, width: u16, height: u16) -> String {
    let (snapshot, mut view) = (state.snapshot(END), View::default());
    for key in keys::decode(typed.as_bytes()) {
        assert!(view.press(key, &snapshot).is_continue());
    }
    let lines = screen::lines(&snapshot, &mut view, theme, &TimeZone::UTC, Size::new(width, height));
    lines.iter().map(|line| format!("{}\n", line.to_string().trim_end())).collect()
}

#[test]
fn eight_gpus_fit_the_usual_terminal() {
    insta::assert_snapshot!(frame(&node(8), "", UNICODE, 80, 24));
}

#[test]
fn without_unicode_all_is_ascii() {
    let frame = frame(&node(4), "", ASCII, 80, 24);
    assert!(frame.is_ascii());
    insta::assert_snapshot!(frame);
}

#[test]
fn energy_is_the_integral_of_the_trace() {
    let state = node(5);
    let energy_j = state.snapshot(END).gpus[4].history.unwrap().energy_j().unwrap();
    // 70 W for 40.98 s, and one sample of 780 W.
    assert!((energy_j - (70.0 * 40.98 + 710.0 * 0.02)).abs() < 1e-6, "{energy_j}");
}

#[test]
fn a_gpu_that_falls_silent_shows_no_old_value_and_is_not_free() {
    let state = node(1);
    let later = Clock { time: END.time.plus(10 * SECOND), ..END };
    let text = screen::text(&state.snapshot(later), ASCII, &TimeZone::UTC, None);
    assert!(text.contains("  0  stale\n") && !text.contains('%'), "{text}");
}

#[test]
fn no_size_is_too_small_for_any_key() {
    let state = node(16);
    for (width, height) in [(1, 1), (7, 40), (8, 30), (12, 2), (20, 5), (300, 3), (40, 9)] {
        for typed in ["", "?", "j\r", "hg/b", "\x1b[F-----", "++++\x1b[6~"] {
            let frame = frame(&state, typed, UNICODE, width, height);
            assert!(frame.lines().count() <= usize::from(height).max(3), "{frame}");
        }
    }
}

#[test]
fn the_environment_chooses_the_theme() {
    let theme = |variables: &[(&str, &str)]| {
        Theme::from_environment(|name| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned()))
    };
    assert_eq!(theme(&[("LANG", "de_DE.utf8")]), UNICODE);
    assert_eq!(theme(&[("LANG", "C.UTF-8"), ("LC_ALL", "C"), ("NO_COLOR", "1")]), ASCII);
    assert!(!theme(&[("LANG", "C.UTF-8"), ("TERM", "linux")]).has_unicode);
}

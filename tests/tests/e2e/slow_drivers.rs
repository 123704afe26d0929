//! A slow driver is not a hung one, and neither holds the job up.

use gpulse::report::{Summarizer, SummaryOptions};
use gpulse::{Config, Metric, Record, Sink};
use gpulse_core::{MILLISECOND, SECOND, Tee, Time};
use gpulse_tests::{Finished, Running, Sandbox, Scripted, eventually};
use serde_json::Value;

use crate::run::UNTIL_RELEASED;

/// Samples for a time on a scripted clock. Returns the report, and the times of each GPU's power samples.
fn sample_for(duration_us: i64) -> (Value, Vec<Vec<Time>>) {
    let mut times = vec![Vec::new(); 16];
    let mut note = |record: Record<'_>| match record {
        Record::Sample(sample) if sample.series.metric == Metric::POWER && sample.value.is_ok() => {
            times[usize::from(sample.series.gpu)].extend(sample.time);
        }
        _ => {}
    };
    let mut sink = Tee(Summarizer::new(SummaryOptions::default()), &mut note);
    let mut scripted = Scripted::open(Config::default());
    scripted.run(duration_us, &mut sink);
    scripted.sampler.finish(&mut sink);
    sink.flush();
    (serde_json::from_str(&sink.0.finish().to_json()).unwrap(), times)
}

fn has_finding(report: &Value, kind: &str) -> bool {
    report["findings"].as_array().unwrap().iter().any(|finding| finding["kind"] == kind)
}

/// No power sample is missing, and the other metrics have had their turns.
fn power_is_whole_and_the_rest_thinned(gpus: usize, seconds: i64) {
    let (report, times) = sample_for(seconds * SECOND);
    for (gpu, times) in report["gpus"].as_array().unwrap().iter().zip(&times) {
        assert!(times.windows(2).all(|pair| pair[1].since(pair[0]) < 35 * MILLISECOND), "{gpu}");
        assert!(gpu["energy_j"].as_f64().unwrap() >= 300.0 * seconds as f64, "{gpu}");
        assert_eq!(gpu["metrics"]["temperature"]["max"], 35.0, "{gpu}");
    }
    assert_eq!(report["gpus"].as_array().unwrap().len(), gpus);
    assert!(has_finding(&report, "slow_driver"), "{}", report["findings"]);
}

#[test]
fn sixteen_gpus_at_20_ms_a_call_keep_all_their_power() {
    Sandbox::enter("gpus=16; power=300 delay=20ms", || power_is_whole_and_the_rest_thinned(16, 40));
}

#[test]
fn one_gpu_at_100_ms_a_call_keeps_all_its_power() {
    Sandbox::enter("power=300 delay=100ms", || power_is_whole_and_the_rest_thinned(1, 30));
}

#[test]
fn a_driver_that_turns_slow_loses_no_power() {
    Sandbox::enter("gpus=4; power=300; from=9500ms delay=200ms", || power_is_whole_and_the_rest_thinned(4, 30));
}

#[test]
fn a_driver_that_keeps_up_is_not_called_slow() {
    Sandbox::enter("gpus=8; delay=1ms; call=TotalEnergy delay=20ms", || {
        let (report, _) = sample_for(20 * SECOND);
        assert!(!has_finding(&report, "slow_driver"), "{}", report["findings"]);
        assert_eq!(report["gpus"][7]["metrics"]["temperature"]["count"], 22, "each second from 0 to 20, and the end");
    });
}

#[test]
fn many_slow_calls_are_no_hang() {
    let sandbox = Sandbox::with_nvml("delay=100ms");
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", UNTIL_RELEASED));
    eventually("power is read for a while", || (sandbox.series("a.gpulse", 0, "power").len() > 200).then_some(()));
    sandbox.write("release", "");
    running.finish().ok();
    assert_eq!(sandbox.report("a.gpulse").unwrap()["events"], Value::Array(Vec::new()));
}

#[test]
fn the_end_does_not_wait_for_each_hung_gpu_in_turn() {
    let sandbox = Sandbox::with_nvml("gpus=16; fault=hang log=calls");
    let done = Finished::of(&mut sandbox.job("run -o a.gpulse", "exit 4"));
    assert!(done.code == Some(4) && done.stderr.contains("no GPU was recorded"), "{done:?}");
    assert!(sandbox.read("calls").matches("nvmlInit").count() <= 4, "{}", sandbox.read("calls"));
    assert_eq!(sandbox.report("a.gpulse").unwrap()["inputs"][0]["cut"], false);
}

#[test]
fn a_power_buffer_that_fills_once_a_second_has_lost_nothing() {
    let sandbox = Sandbox::with_nvml("slow_buffer=1");
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", UNTIL_RELEASED));
    eventually("three samples have come", || (sandbox.series("a.gpulse", 0, "power").len() >= 3).then_some(()));
    sandbox.write("release", "");
    running.finish().ok();
    assert_eq!(sandbox.report("a.gpulse").unwrap()["dropped"], 0);
}

#[test]
fn processes_that_could_not_be_listed_in_time_do_not_pass_for_none() {
    Sandbox::enter("gpus=16; delay=50ms", || {
        let mut reasons = [None; 16];
        let mut note = |record: Record<'_>| match record {
            Record::Sample(sample) if sample.series.metric == Metric::PROCESS_MEM_USED => {
                reasons[usize::from(sample.series.gpu)] = sample.value.err();
            }
            _ => {}
        };
        let mut scripted = Scripted::open(Config::default());
        scripted.run(2 * SECOND, &mut note);
        scripted.sampler.finish(&mut note);
        assert_eq!(reasons[15], Some(gpulse_core::Absence::TimedOut));
    });
}

#[test]
fn a_signal_after_the_job_closes_the_recording_though_the_driver_hangs() {
    let sandbox = Sandbox::with_nvml("gpus=16; if=ended fault=hang");
    let mut running =
        Running::start(&mut sandbox.job("run --require-gpu --tail 1h -o a.gpulse", "touch ended; exit 4"));
    eventually("the job has ended", || sandbox.report("a.gpulse").filter(|report| report["job"]["exit_code"] == 4));
    running.signal(rustix::process::Signal::TERM);
    assert_eq!(running.finish().code, Some(4));
    assert_eq!(sandbox.report("a.gpulse").unwrap()["inputs"][0]["cut"], false);
}

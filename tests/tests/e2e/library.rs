//! The Rust API: a sampler on a scripted clock, and monitors.

use std::io::Read;
use std::os::fd::AsRawFd;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gpulse::watch::{Field, Missing, Mode, Watcher, WatcherError};
use gpulse::{Config, ErrorKind, Isolation, Monitor, Recorder, Sampler, WorkerCommand};
use gpulse_core::codec::{Decoder, MAX_FRAME, Writer};
use gpulse_core::*;
use gpulse_tests::{CountingAllocator, Sandbox, Scripted, eventually};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

const BUSY: &str = "gpus=2; util=90 power=350 noise=20; gpu=0 process=5000..5003; every=20s until=10s gpu=1 process=7";

/// What a stream held.
#[derive(Default)]
struct Tape {
    samples: Vec<Sample>,
    events: Vec<(Option<u16>, EventKind)>,
    missed_ticks: u64,
    watermarks: std::collections::BTreeMap<u16, Time>,
    /// Samples from before a watermark that had been given.
    late: usize,
}

impl Sink for Tape {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => {
                self.late += usize::from(sample.time < self.watermarks.get(&sample.series.gpu).copied());
                self.samples.push(sample);
            }
            Record::Event(event) => self.events.push((event.gpu, event.kind)),
            Record::Loss(loss) if loss.what == Dropped::Ticks => self.missed_ticks += loss.count,
            Record::Watermark(watermark) => _ = self.watermarks.insert(watermark.gpu, watermark.time),
            _ => {}
        }
    }
}

impl Tape {
    fn count(&self, gpu: u16, metric: Metric, meaning: Meaning) -> usize {
        self.samples
            .iter()
            .filter(|sample| sample.series == Series::new(gpu, metric, meaning) && sample.value.is_ok())
            .count()
    }
}

fn config(metrics: &str, interval_ms: Option<u64>) -> Config {
    let mut config = Config::default();
    config.interval = interval_ms.map(Duration::from_millis);
    config.select_metrics(metrics).unwrap();
    config
}

#[test]
fn the_sampling_loop_allocates_nothing_once_started() {
    Sandbox::enter(BUSY, || {
        for (config, seconds) in [(config("all", None), 200), (config("default", Some(1)), 2)] {
            let (mut scripted, mut recorder) = (Scripted::open(config), Recorder::new(std::io::sink()).unwrap());
            scripted.run(SECOND / 2, &mut recorder);
            let before = CountingAllocator::allocations();
            scripted.run(seconds * SECOND, &mut recorder);
            assert_eq!(CountingAllocator::allocations(), before);
            assert!(before > 0 && recorder.bytes() > 1000);
        }
    });
}

#[test]
fn the_supervisor_of_the_command_allocates_nothing_once_started() {
    Sandbox::enter(BUSY, || {
        let (mut recording, pipe) = std::io::pipe().unwrap();
        let arguments = format!("gpulse record --interval 10ms --force -o /proc/self/fd/{}", pipe.as_raw_fd());
        let command = std::thread::spawn(move || {
            gpulse::cli::main(arguments.split(' ').map(Into::into), &WorkerCommand::new("gpulse"))
        });
        let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
        let mut allocations_after = |seconds: usize| {
            let (mut clocks, mut bytes) = (std::collections::BTreeSet::new(), [0; 4096]);
            while clocks.len() < seconds {
                let length = recording.read(&mut bytes).unwrap();
                decoder.feed(&bytes[..length], &mut |record: Record<'_>| {
                    if let Record::Clock(clock) = record {
                        clocks.insert(clock.time.as_us() / SECOND);
                    }
                });
            }
            CountingAllocator::allocations_of_others()
        };
        let started = allocations_after(4);
        assert!(started > 0);
        assert_eq!(allocations_after(3), started);
        drop(recording);
        command.join().unwrap();
    });
}

#[test]
fn one_call_watches_every_gpu_that_has_a_metric_and_goes_on_when_one_is_lost() {
    Sandbox::enter("gpus=3; power=200; gpu=1 mig=2; gpu=2 if=trouble fault=lost", || {
        for mode in [Mode::default(), Mode::Polled] {
            std::fs::remove_file("trouble").ok();
            let watcher = Watcher::start(Config::default(), mode).unwrap();
            let watch_all = |metric| {
                let watches = watcher.watch_all(metric, Duration::from_millis(20), 1)?;
                watcher.wait(Duration::from_secs(60))?;
                Ok(watches.into_iter().map(|(field, _)| field.gpu).collect::<Vec<_>>())
            };
            let latest = |gpu, metric| watcher.latest(Field::new(gpu, metric)).value;
            assert_eq!(watch_all(Metric::POWER), Ok(vec![0, 1, 2]));
            assert!(matches!(watch_all(Metric::FAN), Err(WatcherError::Unsupported(..))));

            std::fs::write("trouble", "").unwrap();
            let lost = Err(Missing::Absent(Absence::Lost));
            eventually("GPU 2 is lost", || {
                watcher.poll().ok();
                (latest(2, Metric::POWER) == lost).then_some(())
            });
            assert_eq!(watch_all(Metric::TEMPERATURE), Ok(vec![0, 1, 2]));
            assert_eq!([0, 2].map(|gpu| latest(gpu, Metric::TEMPERATURE)), [Ok(35_000), lost]);
        }
    });
}

#[test]
fn by_default_it_wakes_once_a_second_and_gets_all_that_the_driver_buffered() {
    Sandbox::enter(BUSY, || {
        let (mut scripted, mut tape) = (Scripted::open(Config::default()), Tape::default());
        assert_eq!(scripted.run(100 * SECOND, &mut tape), 100);
        scripted.sampler.finish(&mut tape);
        assert!((4900..=5100).contains(&tape.count(1, Metric::POWER, Meaning::Filtered)));
        assert!((495..=505).contains(&tape.count(1, Metric::GPU_UTIL, Meaning::Mean)));
        assert_eq!(tape.count(1, Metric::TEMPERATURE, Meaning::Point), 101);
        assert_eq!(tape.count(1, Metric::ENERGY, Meaning::Counter), 3);
        assert_eq!((tape.late, tape.missed_ticks, tape.events), (0, 0, vec![(None, EventKind::Closed)]));
        assert_eq!(tape.samples.iter().filter(|sample| sample.value == Err(Absence::Gone)).count(), 5 * 3);
    });
}

#[test]
fn one_gpus_power_alone_needs_half_the_wake_ups() {
    Sandbox::enter("", || {
        let (mut scripted, mut tape) = (Scripted::open(config("power", None)), Tape::default());
        assert_eq!(scripted.run(95 * SECOND, &mut tape), 50);
        scripted.sampler.finish(&mut tape);
        assert!((4650..=4850).contains(&tape.count(0, Metric::POWER, Meaning::Filtered)));
    });
}

#[test]
fn an_interval_polls_every_gpu_on_a_grid_and_counts_the_ticks_that_it_missed() {
    Sandbox::enter(BUSY, || {
        let (mut scripted, mut tape) = (Scripted::open(config("power,temperature", Some(1))), Tape::default());
        scripted.run(SECOND, &mut tape);
        scripted.skip(25 * MILLISECOND);
        scripted.run(SECOND, &mut tape);
        for gpu in 0..2 {
            assert_eq!(tape.count(gpu, Metric::TEMPERATURE, Meaning::Point), 2000);
            assert!((95..=105).contains(&tape.count(gpu, Metric::POWER, Meaning::Filtered)));
        }
        assert_eq!(tape.missed_ticks, 25);
    });
}

#[test]
fn a_period_set_at_run_time_lies_over_the_configured_one() {
    Sandbox::enter("", || {
        let mut scripted = Scripted::open(config("temperature@100ms", None));
        let mut count_with = |metric, period_ms: Option<u64>| {
            let mut tape = Tape::default();
            scripted.sampler.set_period(0, metric, period_ms.map(Duration::from_millis)).unwrap();
            scripted.run(SECOND, &mut tape);
            assert_eq!(tape.missed_ticks, 0);
            tape.count(0, metric, Meaning::Point)
        };
        assert_eq!([Some(10), Some(500), None].map(|ms| count_with(Metric::TEMPERATURE, ms)), [100, 10, 10]);
        assert_eq!([Some(250), None].map(|ms| count_with(Metric::SM_CLOCK, ms)), [4, 0]);

        let mut refusal =
            |gpu, metric| scripted.sampler.set_period(gpu, metric, Some(Duration::from_secs(1))).unwrap_err().kind();
        assert_eq!(
            (refusal(0, Metric::FAN), refusal(9, Metric::POWER)),
            (ErrorKind::Unsupported, ErrorKind::InvalidRequest)
        );
    });
}

#[test]
fn a_busy_gpu_takes_six_bytes_a_sample_or_less() {
    Sandbox::enter("util=90 power=350 noise=20; process=5000", || {
        let (mut bytes, mut tape) = (0, Tape::default());
        let mut writer = Writer::new([0; MAX_FRAME], |frame: &[u8]| bytes += frame.len());
        Scripted::open(Config::default()).run(60 * SECOND, &mut writer);
        Scripted::open(Config::default()).run(60 * SECOND, &mut tape);
        assert!(bytes > 0 && bytes <= 6 * tape.samples.len(), "{bytes} bytes for {} samples", tape.samples.len());
    });
}

#[test]
fn a_driver_that_is_missing_is_an_error_with_a_remedy() {
    Sandbox::enter("stub=1", || {
        let mut config = Config::default();
        config.source = gpulse::SourceKind::Nvml;
        let error = Sampler::open(&config).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NoGpu);
        assert!(error.to_string().contains("\nhint: "), "{error}");
    });
}

#[test]
fn a_monitor_samples_in_a_thread_or_through_a_worker() {
    Sandbox::enter(BUSY, || {
        for isolation in isolations() {
            let monitor = Monitor::start(config("power", None), isolation, Tape::default()).unwrap();
            assert_eq!(monitor.wait_ready(Duration::MAX).unwrap().gpus.len(), 2);
            assert!(monitor.set_period(0, Metric::FAN, Some(Duration::from_secs(60))).is_err());
            monitor.set_period(1, Metric::SM_CLOCK, Some(Duration::from_secs(60))).unwrap();
            eventually("the clock is read", || {
                monitor.flush();
                monitor.with(|tape| tape.count(1, Metric::SM_CLOCK, Meaning::Point) > 1).then_some(())
            });
            let tape = monitor.stop();
            assert!(tape.count(0, Metric::POWER, Meaning::Filtered) > 0);
            assert_eq!(tape.events.last(), Some(&(None, EventKind::Closed)));
        }
    });
}

#[test]
fn a_monitor_stops_though_its_thread_hangs_in_the_driver() {
    Sandbox::enter("gpus=2; gpu=1 if=trouble fault=hang", || {
        let monitor = Monitor::start(Config::default(), Isolation::Thread, Tape::default()).unwrap();
        monitor.wait_ready(Duration::MAX).unwrap();
        std::fs::write("trouble", "").unwrap();
        monitor.flush();
        assert_eq!(monitor.stop().events, [(Some(1), EventKind::Fault(Fault::Hung)), (None, EventKind::Closed)]);
    });
}

#[test]
fn a_period_of_zero_is_refused_before_anything_starts() {
    let mut of_a_metric = config("power", None);
    of_a_metric.metrics[0].1 = Some(Duration::from_nanos(999));
    for config in [config("default", Some(0)), of_a_metric] {
        let worker = Isolation::Process(WorkerCommand::new("/no/such/worker"));
        let monitor = |isolation| Monitor::start(config.clone(), isolation, Tape::default()).err();
        for error in [Sampler::open(&config).err(), monitor(Isolation::Thread), monitor(worker)] {
            let error = error.expect("it is refused");
            assert_eq!((error.kind(), error.cause()), (ErrorKind::InvalidRequest, "a period must be more than zero"));
        }
    }
}

fn isolations() -> [Isolation; 2] {
    [Isolation::Thread, Isolation::Process(WorkerCommand::new("gpulse"))]
}

#[test]
fn a_panic_in_the_sink_reaches_the_caller_and_is_no_hung_driver() {
    Sandbox::enter("", || {
        for isolation in isolations() {
            let sink = |record: Record<'_>| assert!(!matches!(record, Record::Sample(_)), "the sink's own words");
            let monitor = Monitor::start(Config::default(), isolation, sink).unwrap();
            monitor.flush();
            let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| _ = monitor.stop())).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"the sink's own words"));
        }
    });
}

#[test]
fn a_monitor_that_is_stopped_or_dropped_has_joined_its_thread() {
    /// Its copy in a thread is dropped only as that thread ends.
    static TOKEN: LazyLock<Arc<()>> = LazyLock::new(Default::default);
    thread_local!(static HELD: Arc<()> = TOKEN.clone());
    Sandbox::enter("", || {
        for (isolation, stops) in isolations().into_iter().flat_map(|each| [(each.clone(), true), (each, false)]) {
            let sink = |record: Record<'_>| {
                if matches!(record, Record::Sample(_)) {
                    HELD.with(|_| {});
                }
            };
            let monitor = Monitor::start(Config::default(), isolation, sink).unwrap();
            eventually("a sample has come", || (Arc::strong_count(&TOKEN) == 2).then_some(()));
            if stops {
                _ = monitor.stop()
            } else {
                drop(monitor)
            }
            assert_eq!(Arc::strong_count(&TOKEN), 1);
        }
    });
}

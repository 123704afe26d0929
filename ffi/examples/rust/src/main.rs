//! Watches the power of GPU 0 while it works, and then prints what the work cost.

use std::time::Duration;

use gpulse::report::SummaryOptions;
use gpulse::watch::{Field, Mode, Watch, Watcher};
use gpulse::{Config, Metric, Session, clock, marks};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Session::of_this_process(None, Some(SummaryOptions::default()))?;
    let watcher = Watcher::with_sink(Config::default(), Mode::default(), session)?;
    let power = Field::new(0, Metric::POWER);
    watcher.watch(Watch::every(power, Duration::from_millis(50), 100))?;
    watcher.wait(Duration::from_secs(60))?;
    println!("Before: {} W", watcher.latest(power).quantity()?);

    let start = clock::now();
    {
        let _work = marks::phase("work");
        std::thread::sleep(Duration::from_millis(500));
    }
    let watts: Vec<f64> = watcher.since(power, start, |values| values.flat_map(|value| value.quantity()).collect())?;
    println!("During: {watts:?}");

    // The power sensor lags, so sampling goes on for a moment after the job.
    std::thread::sleep(clock::until(watcher.with(Session::end_job)?));
    print!("{}", watcher.stop()?.finish().summary.ok_or("no summary")?);
    Ok(())
}

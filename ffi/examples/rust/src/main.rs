//! Watches the power of GPU 0 while it works, and then prints what the work cost.

use std::time::Duration;

use gpulse::engine::{MILLISECOND, Metric};
use gpulse::marks::{self, Collector, WithMarks};
use gpulse::report::{Summarizer, SummaryOptions};
use gpulse::watch::{Field, Mode, Watch, Watcher};
use gpulse::{Config, clock};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let summarizer = WithMarks::new(Collector::for_this_process()?, Summarizer::new(SummaryOptions::default()));
    let watcher = Watcher::with_sink(Config::default(), Mode::default(), summarizer)?;
    let power = Field::new(0, Metric::POWER);
    watcher.watch(Watch::new(power, 50 * MILLISECOND, 100))?;
    watcher.wait(Duration::from_secs(60))?;
    println!("Before: {} W", watcher.latest(power).quantity()?);

    let start = clock::now();
    {
        let _work = marks::phase("work");
        std::thread::sleep(Duration::from_millis(500));
    }
    let watts: Vec<f64> = watcher.since(power, start, |values| values.flat_map(|value| value.quantity()).collect())?;
    println!("During: {watts:?}");

    print!("{}", watcher.stop()?.finish().finish());
    Ok(())
}

//! `cargo run -p gpulse-core --example agent | gpulse report -`
use gpulse_core::{Metric, Time, Unit, engine::OwnedEngine, watch::Field};
use std::io::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let send = |frame: &[u8]| std::io::stdout().write_all(frame).expect("stdout is open");
    let mut engine = OwnedEngine::<_, 2>::new(send).with_metrics(&[("inlet", Unit::Celsius)]);
    let clock = |second: i64| Time::from_us(second * 1_000_000); // Simulated, as the two sensors are.
    for second in 0..=30 {
        engine.push(clock(second), Field::new(0, Metric::POWER), Ok(300_000))?; // Milliwatts.
        engine.push(clock(second), Field::new(0, Metric::local(0)), Ok(21_000 + 100 * second))?;
        if second > 0 && second % 10 == 0 {
            engine.close_window(clock(second), |w| eprintln!("{}: {:?}, {:?} J", w.field.metric, w.mean, w.energy_j()));
        }
    }
    Ok(engine.finish(clock(30))?)
}

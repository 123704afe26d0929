//! `gpulse-scenarios SEED FILE` writes a scenario's recording, and prints its truth as JSON.

use std::error::Error;

use gpulse_scenarios::{Scenario, unix_us};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [seed, path] = arguments.as_slice() else { return Err("usage: gpulse-scenarios SEED FILE".into()) };
    let seed = seed.parse()?;
    let scenario = Scenario::new(seed);
    std::fs::write(path, scenario.recording())?;
    let known_j: Vec<_> = scenario.gpus.iter().map(|gpu| scenario.known_j(gpu, 0..scenario.length_ms)).collect();
    let tolerance_j: Vec<_> = scenario.gpus.iter().map(|gpu| scenario.tolerance_j(gpu)).collect();
    let windows: Vec<_> = scenario.windows(seed).iter().map(|ms| [unix_us(ms.start), unix_us(ms.end)]).collect();
    println!(r#"{{"known_j": {known_j:?}, "tolerance_j": {tolerance_j:?}, "windows_us": {windows:?}}}"#);
    Ok(())
}

//! An agent sends a window with postcard, and a collector receives it. A channel stands in for the radio.
use gpulse_core::engine::{OwnedEngine, Window};
use gpulse_core::{MILLISECOND, Metric, Time, watch::Field};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (radio, collector) = std::sync::mpsc::channel();

    let mut engine = OwnedEngine::<_, 1>::new(|_no_recording: &[u8]| {});
    let mut now = Time::ZERO;
    for tick in 0..=100 {
        now = Time::from_us(tick * 100 * MILLISECOND);
        engine.push(now, Field::new(0, Metric::POWER), Ok(200_000 + 1000 * tick))?;
    }
    engine.close_window(now, |window| {
        let mut packet = [0; 128];
        let bytes = postcard::to_slice(&window, &mut packet).expect("any window fits in 128 bytes");
        radio.send(bytes.to_vec()).expect("the collector is listening");
    });

    let packet = collector.recv()?;
    let window: Window = postcard::from_bytes(&packet)?;
    println!("{} bytes: {:?} J, with {:.0}% covered", packet.len(), window.energy_j(), 100.0 * window.coverage());
    Ok(())
}

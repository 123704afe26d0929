//! Compares the viewer's store with the frames of a recording, as the place to keep a log in memory.
//!
//! `cargo run --release -p gpulse-web --example store_and_codec LOG`

#[allow(dead_code, unused_imports, reason = "only a part of the store is measured")]
#[path = "../src/store/mod.rs"]
mod store;

use std::error::Error;
use std::hint::black_box;

use gpulse_core::codec::{Decoder, MAX_FRAME, Writer};
use gpulse_core::stats::Span;
use gpulse_core::{Record, Sink};
use gpulse_report::input::{ReadOptions, Reader};
use gpulse_report::{Summarizer, SummaryOptions};
use store::Store;

const ROUNDS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let log = std::fs::read(std::env::args().nth(1).ok_or("name a log")?)?;
    let (store, frames) = compare("load", || load_store(&log), || load_frames(&log));
    let samples: u64 = store.tracks().iter().map(|track| track.values).sum();
    let frame_bytes: usize = frames.iter().map(Vec::len).sum();
    println!("{samples} samples: store {} bytes, codec {frame_bytes} bytes", store.encoded_bytes());

    compare(
        "summary",
        || summarize(|sink| store.replay(Span::ALL, sink)),
        || summarize(|sink| decode(frames.iter(), sink)),
    );

    // The codec is given an index of its frames for nothing, and need not say which samples a line joins.
    let spans: Vec<Span> = frames.iter().map(span_of).collect();
    let whole = spans.iter().fold(Span::EMPTY, |whole, &span| whole.hull(span));
    for percent in [100, 10] {
        let window = Span { end: whole.start.plus(whole.duration_us() / 100 * percent), ..whole };
        let in_window = || frames.iter().zip(&spans).filter(|(_, span)| !span.overlap(window).is_empty());
        compare(
            &format!("samples of {percent}% of the time"),
            || store.scan_around(window, |point| _ = black_box(point)),
            || decode(in_window().map(|(frame, _)| frame), &mut |record: Record<'_>| _ = black_box(record)),
        );
    }
    Ok(())
}

/// Runs the two in turns, and prints their median CPU times.
fn compare<A, B>(name: &str, store: impl Fn() -> A, codec: impl Fn() -> B) -> (A, B) {
    let (store_ms, codec_ms) = (0..ROUNDS).map(|_| (cpu_ms(&store), cpu_ms(&codec))).unzip();
    let median = |mut times: Vec<i64>| *times.select_nth_unstable(ROUNDS / 2).1;
    println!("{name}: store {} ms, codec {} ms", median(store_ms), median(codec_ms));
    (store(), codec())
}

fn cpu_ms<T>(work: impl Fn() -> T) -> i64 {
    let now = || rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    let start = now();
    black_box(work());
    let used = now() - start;
    used.tv_sec * 1000 + used.tv_nsec / 1_000_000
}

fn read(log: &[u8], sink: &mut impl Sink) {
    let mut reader = Reader::new(&ReadOptions::default());
    reader.feed(log, sink).and_then(|()| reader.finish(sink)).expect("the log is readable");
    sink.flush();
}

fn load_store(log: &[u8]) -> Store {
    let mut store = Store::default();
    read(log, &mut store);
    store
}

fn load_frames(log: &[u8]) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    read(log, &mut Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| frames.push(frame.to_vec())));
    frames
}

fn decode<'a>(frames: impl IntoIterator<Item = &'a Vec<u8>>, sink: &mut impl Sink) {
    let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
    frames.into_iter().for_each(|frame| decoder.feed(frame, sink));
    decoder.finish(sink);
}

fn span_of(frame: &Vec<u8>) -> Span {
    let mut span = Span::EMPTY;
    decode([frame], &mut |record: Record<'_>| {
        if let Record::Sample(gpulse_core::Sample { time: Some(time), .. }) = record {
            span.include(time);
        }
    });
    span
}

fn summarize(replay: impl Fn(&mut Summarizer)) -> gpulse_report::Summary {
    let mut summarizer = Summarizer::new(SummaryOptions::default());
    replay(&mut summarizer);
    summarizer.finish()
}

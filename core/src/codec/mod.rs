//! Records to and from the frames of a recording. `docs/format.md` specifies the bytes.
//!
//! A recording is [`HEADER`] and then frames. Each frame holds one chunk of records and decodes alone, so a cut or
//! a damaged byte costs only the chunks that it touches. The same frames serve a file, a pipe and a serial line.
//!
//! ```
//! use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, Writer};
//! use gpulse_core::{Meaning, Metric, Record, Sample, Series, Sink, Time};
//!
//! let sample = Sample::new(Time::from_us(20_000), Series::new(0, Metric::POWER, Meaning::Filtered), Ok(81_980));
//! let mut file = HEADER.to_vec();
//! let mut writer = Writer::new([0; 256], |frame: &[u8]| file.extend_from_slice(frame));
//! writer.sample(sample);
//! writer.flush();
//!
//! let mut decoder = Decoder::new([0; MAX_FRAME]);
//! let mut check = |record: Record<'_>| assert_eq!(record, Record::Sample(sample));
//! decoder.feed(&file, &mut check);
//! assert_eq!(decoder.finish(&mut check).chunks, 1);
//! ```

mod decoder;
mod frame;
mod records;
mod samples;
mod wire;
mod writer;

pub use decoder::{Decoder, Tally, find_clock};
pub use frame::{HEADER, MAX_FRAME, VERSION, looks_like_recording};
pub use writer::{FrameSink, Writer};

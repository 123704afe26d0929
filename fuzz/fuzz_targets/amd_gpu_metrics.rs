//! A `gpu_metrics` table is read by its header alone, and nothing is made up for a field that is absent.

#![no_main]

use gpulse_parsers::amd::{GpuMetrics, TableError};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // The same bytes behind a header that promises no more than there is, so that short inputs reach every layout.
    let mut page = bytes.to_vec();
    page.resize(4096, 0xFF);
    check(&page);
});

fn check(bytes: &[u8]) {
    let Ok(metrics) = GpuMetrics::parse(bytes) else { return };
    let size = usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
    assert_eq!(metrics.version, (bytes[2], bytes[3]));
    assert_eq!(GpuMetrics::parse(&bytes[..size]), Ok(metrics), "bytes after the table were read");
    assert_eq!(GpuMetrics::parse(&bytes[..size - 1]), Err(TableError::Truncated));
    assert!(metrics.energy_mj.is_none() || metrics.version.0 == 1, "an APU has no energy counter");
    assert_ne!(metrics.junction_celsius, Some(u16::MAX));

    let mut blank = bytes[..size].to_vec();
    blank[4..].fill(0xFF);
    let blank = GpuMetrics::parse(&blank).expect("the header is unchanged");
    assert_eq!((blank.energy_mj, blank.junction_celsius, blank.throttling), (None, None, None));
}

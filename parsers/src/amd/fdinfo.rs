//! `/proc/PID/fdinfo/N` of a descriptor that is open on a DRM device.

/// One opening of an amdgpu device. Duplicated and inherited descriptors all show the same client.
///
/// ```
/// use gpulse_parsers::amd::DrmClient;
///
/// let text = b"drm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t9\ndrm-resident-vram:\t2 MiB\n";
/// let client = DrmClient::parse(text).unwrap();
/// assert_eq!((client.id, client.vram_bytes, client.busy_ns), (9, Some(2 << 20), Some(0)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrmClient<'a> {
    /// The PCI address of its GPU.
    pub bus_id: &'a str,
    /// The driver's number for it, which is unique on that GPU.
    pub id: u64,
    /// The GPU memory that it holds, shared buffers included.
    pub vram_bytes: Option<u64>,
    /// The system memory that it has mapped for the GPU.
    pub gtt_bytes: Option<u64>,
    /// Its time on the graphics and compute engines so far. Work sent through KFD, as ROCm's is, adds none.
    pub busy_ns: Option<u64>,
}

impl<'a> DrmClient<'a> {
    /// `None` unless the text names amdgpu, a GPU and a client. A figure that is malformed is `None` alone.
    ///
    /// Lines may come in any order. A last line with no newline may have been cut short, and is ignored.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::default();
        text.split_inclusive(|&byte| byte == b'\n').filter_map(key_and_value).for_each(|line| fields.note(line));
        // The driver leaves an engine out until it has been used.
        let engine_ns = |value: Option<&str>| value.map_or(Some(0), nanoseconds);
        (fields.driver? == "amdgpu").then_some(Self {
            bus_id: fields.pdev.filter(|pdev| !pdev.is_empty())?,
            id: fields.id?.parse().ok()?,
            vram_bytes: fields.resident_vram.or(fields.legacy_vram).and_then(bytes),
            gtt_bytes: fields.resident_gtt.or(fields.legacy_gtt).and_then(bytes),
            busy_ns: engine_ns(fields.gfx).zip(engine_ns(fields.compute)).and_then(|(a, b)| a.checked_add(b)),
        })
    }
}

#[derive(Default)]
struct Fields<'a> {
    driver: Option<&'a str>,
    pdev: Option<&'a str>,
    id: Option<&'a str>,
    resident_vram: Option<&'a str>,
    resident_gtt: Option<&'a str>,
    legacy_vram: Option<&'a str>,
    legacy_gtt: Option<&'a str>,
    gfx: Option<&'a str>,
    compute: Option<&'a str>,
}

impl<'a> Fields<'a> {
    fn note(&mut self, (key, value): (&str, &'a str)) {
        let field = match key {
            "drm-driver" => &mut self.driver,
            "drm-pdev" => &mut self.pdev,
            "drm-client-id" => &mut self.id,
            "drm-resident-vram" => &mut self.resident_vram,
            "drm-resident-gtt" => &mut self.resident_gtt,
            "drm-memory-vram" => &mut self.legacy_vram,
            "drm-memory-gtt" => &mut self.legacy_gtt,
            "drm-engine-gfx" => &mut self.gfx,
            "drm-engine-compute" => &mut self.compute,
            _ => return,
        };
        *field = Some(value);
    }
}

fn key_and_value(line: &[u8]) -> Option<(&str, &str)> {
    let (key, value) = str::from_utf8(line.strip_suffix(b"\n")?).ok()?.split_once(':')?;
    Some((key, value.trim_ascii()))
}

fn number_and_unit(value: &str) -> Option<(u64, &str)> {
    let (number, unit) = value.split_once([' ', '\t']).unwrap_or((value, ""));
    Some((number.parse().ok()?, unit.trim_ascii()))
}

fn bytes(value: &str) -> Option<u64> {
    match number_and_unit(value)? {
        (number, "") => Some(number),
        (number, "KiB") => number.checked_mul(1 << 10),
        (number, "MiB") => number.checked_mul(1 << 20),
        _ => None,
    }
}

fn nanoseconds(value: &str) -> Option<u64> {
    number_and_unit(value).and_then(|(number, unit)| (unit == "ns").then_some(number))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    const IDENTITY: &str = "pos:\t0\ndrm-client-id:\t7\ndrm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\n";

    fn figures(lines: &str) -> [Option<u64>; 3] {
        let text = [IDENTITY, lines].concat();
        let client = DrmClient::parse(text.as_bytes()).unwrap();
        assert_eq!((client.bus_id, client.id), ("0000:03:00.0", 7));
        [client.vram_bytes, client.gtt_bytes, client.busy_ns]
    }

    #[test]
    fn older_kernels_have_keys_of_their_own() {
        let lines = "drm-memory-vram:\t3 KiB\ndrm-memory-gtt: \t5 KiB\ndrm-engine-gfx:\t11 ns\n";
        assert_eq!(figures(lines), [Some(3072), Some(5120), Some(11)]);
    }

    #[test]
    fn memory_under_both_keys_counts_once() {
        let lines =
            "drm-resident-vram:\t2 MiB\ndrm-memory-vram:\t9 KiB\ndrm-total-vram:\t8 MiB\ndrm-resident-gtt:\t12\n";
        assert_eq!(figures(lines), [Some(2 << 20), Some(12), Some(0)]);
    }

    #[test]
    fn only_graphics_and_compute_time_is_busy_time() {
        let lines = "drm-engine-gfx:\t1 ns\ndrm-engine-compute:\t20 ns\ndrm-engine-dec:\t300 ns\n\
                     drm-engine-capacity-compute:\t4\n";
        assert_eq!(figures(lines), [None, None, Some(21)]);
    }

    #[test]
    fn a_malformed_figure_is_absent_rather_than_zero() {
        let lines = "drm-resident-vram:\t2 GB\ndrm-resident-gtt:\t18446744073709551615 KiB\ndrm-engine-gfx:\t5 %\n";
        assert_eq!(figures(lines), [None; 3]);
    }

    #[test]
    fn a_line_that_is_cut_short_is_ignored() {
        assert_eq!(figures("drm-resident-vram:\t20")[0], None);
    }

    #[test]
    fn other_drivers_and_other_files_are_no_clients() {
        assert_eq!(DrmClient::parse(IDENTITY.replace("amdgpu", "i915").as_bytes()), None);
        assert_eq!(DrmClient::parse(IDENTITY.replace("drm-client-id", "ino").as_bytes()), None);
        assert_eq!(DrmClient::parse(b"pos:\t0\nflags:\t02\n"), None);
    }
}

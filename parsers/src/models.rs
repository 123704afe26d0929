//! What a GPU's name says about its readings.

use gpulse_core::Meaning;

/// What `power.draw` stands for on this model: the latest reading up to the A100, and after that a mean over a second.
///
/// ```
/// use gpulse_core::Meaning;
/// use gpulse_parsers::power_draw_meaning;
///
/// for name in ["NVIDIA A100-SXM4-80GB", "Tesla V100-PCIE-16GB", "NVIDIA GeForce RTX 2080 Ti", "Quadro RTX 6000"] {
///     assert_eq!(power_draw_meaning(name), Meaning::Point);
/// }
/// for name in ["NVIDIA A10", "NVIDIA RTX A1000", "NVIDIA RTX 2000 Ada Generation", "NVIDIA H100 PCIe", ""] {
///     assert_eq!(power_draw_meaning(name), Meaning::Mean);
/// }
/// ```
pub fn power_draw_meaning(model: &str) -> Meaning {
    const OLDER: [&str; 17] = [
        "A100", "A800", "A30", "V100", "T4", "T400", "T600", "T1000", "2060", "2070", "2080", "GTX", "GT", "Quadro",
        "Tesla", "TITAN", "P100",
    ];
    let is_older = |word: &str| OLDER.iter().any(|older| older.eq_ignore_ascii_case(word));
    if model.split([' ', '-']).any(is_older) { Meaning::Point } else { Meaning::Mean }
}

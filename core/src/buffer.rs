//! Fixed-capacity containers that count what they drop.

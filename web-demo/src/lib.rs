//! The WASM binding behind the viewer.

//! An RDC telemetry module.

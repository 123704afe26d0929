//! Stand-ins for other tools, in their own protocols and formats: dcgm-exporter, Grid Engine's sensor and prmon.

pub(crate) mod exporter;
pub(crate) mod load_sensor;
pub(crate) mod prmon;

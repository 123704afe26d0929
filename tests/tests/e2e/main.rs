//! End-to-end tests, as one binary so that it is linked once.

mod amd;
mod export;
mod load_sensor;
mod logs;
mod marks;
mod nvml;
mod phases;
mod prmon;
mod report;
mod serve;
mod smi_source;
mod view;

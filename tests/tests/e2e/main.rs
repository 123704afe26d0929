//! End-to-end tests, as one binary so that it is linked once.

mod amd;
mod answers;
mod commands;
mod compare;
mod export;
mod faults;
mod golden;
mod library;
mod load_sensor;
mod logs;
mod manual;
mod many_files;
mod marks;
mod nvml;
mod phases;
mod prmon;
mod record;
mod report;
mod run;
mod serve;
mod signals;
mod slow_drivers;
mod smi_source;
mod top;
mod usage;
mod view;

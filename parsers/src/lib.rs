//! Parsers.

#![no_std]

pub mod amd;

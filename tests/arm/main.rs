//! The ARM target: its rules and schedules, through the command and through the plugin.

#[path = "../common/mod.rs"]
mod common;

mod cases;
mod plugin;
mod random;

const TRIPLE: &str = "armv7a-linux-gnueabihf";

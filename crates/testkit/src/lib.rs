//! Builds, starts, kills and reaps real binaries for tests and benchmarks. Failures panic.

mod build;
mod cluster;
mod command;
mod dev;
mod disk;
mod etcd;
mod files;
mod launcher;
mod pccs;
mod raw;
mod server;
mod stand_in;
mod surface;
mod wait;

pub use build::{build, cargo};
pub use cluster::Cluster;
pub use command::{Outcome, Standby};
pub use dev::Dev;
pub use disk::SmallDisk;
pub use etcd::Etcd;
pub use files::{copy_tree, files_under, test_data};
pub use launcher::slim_binary;
pub use pccs::Pccs;
pub use raw::{Raw, Response};
pub use server::{Server, Signal, http_get, is_running, own_address, signal};
pub use stand_in::StandIn;
pub use surface::{check_surface, listed_surface};
pub use wait::{wait_for, wait_until};

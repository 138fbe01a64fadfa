//! Builds, starts, kills and reaps real binaries for tests and benchmarks. Failures panic.

mod build;
mod cluster;
mod command;
mod dev;
mod disk;
mod etcd;
mod fake_s3;
mod files;
mod history;
mod launcher;
mod pccs;
mod raw;
mod seeds;
mod server;
mod stand_in;
mod steps;
mod surface;
mod wait;

pub use build::{build, cargo};
pub use cluster::Cluster;
pub use command::{Outcome, Standby};
pub use dev::Dev;
pub use disk::SmallDisk;
pub use etcd::Etcd;
pub use fake_s3::{Bucket, FakeS3, Served};
pub use files::{copy_tree, files_under, test_data};
pub use history::{HeadStep, History};
pub use launcher::{slim_binary, slim_member};
pub use pccs::Pccs;
pub use raw::{Raw, Response};
pub use seeds::seeds;
pub use server::{Server, Signal, http_get, is_running, own_address, signal};
pub use stand_in::StandIn;
pub use steps::{Call, Held, Leg, Step, Trap, Waiting, steps_of};
pub use surface::{check_surface, listed_surface};
pub use wait::{wait_for, wait_until};

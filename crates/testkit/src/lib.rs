//! Builds, starts, kills and reaps real binaries for tests and benchmarks. Failures panic.
//!
//! A [`Standby`] is the binary in a temporary directory. Start a deployment with it:
//!
//! | Deployment | When |
//! |---|---|
//! | [`Dev`] | One process will do |
//! | [`Cluster`] | A test kills or restarts one [`Server`] |
//! | [`Group`] | The authority must be a group |
//!
//! Then call it with [`Raw`], which never retries and so shows each answer. To stop a commit at a
//! chosen [`Step`], set a [`Trap`]. Never sleep: [`wait_until`] takes a condition.

mod build;
mod cluster;
mod command;
mod dev;
mod disk;
mod etcd;
mod fake_s3;
mod files;
mod group;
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
pub use group::Group;
pub use history::{HeadStep, History};
pub use launcher::{slim_binary, slim_member, slim_router};
pub use pccs::Pccs;
pub use raw::{Raw, Response};
pub use seeds::seeds;
pub use server::{Server, Signal, child_of, http_get, is_running, own_address, signal};
pub use stand_in::StandIn;
pub use steps::{Call, Held, Leg, Step, Trap, Waiting, steps_of};
pub use surface::{check_surface, listed_surface};
pub use wait::{wait_for, wait_until};

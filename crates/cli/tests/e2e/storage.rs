//! Storage that a hostile host cannot lose, roll back or fork.

mod account;
mod backups;
mod behind;
mod bystanders;
mod choices;
mod crashes;
mod fake_s3;
mod fixture;
mod forks;
mod hostile_store;
mod keys;
mod mistakes;
mod newer;
mod overlaps;
mod replicas;
mod retired_secrets;
mod rig;
mod seaweed;
mod steps;
mod stores;
mod visitor;
mod wrong_store;

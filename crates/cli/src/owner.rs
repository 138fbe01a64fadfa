//! The commands of those who run a service: its owner, and the operators whom the policy names.

mod audit;
mod collateral;
mod doctor;
mod enclave;
mod enrolment;
mod erasure;
mod group;
mod keys;
mod lease;
mod move_files;
mod policy;
mod quote;
pub(crate) mod services;
mod store;
mod store_arg;
mod user_list;
mod users;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List, enrol, revoke and erase users
    User(users::Args),
    /// Make the keys and the first policy of a real deployment
    Init(keys::InitArgs),
    /// Provision, renew, recover and watch an authority that is a group of enclaves
    Group(group::Args),
    /// Rotate a deployment's roots and intermediates
    Roots(keys::RootsArgs),
    /// Prepare the code that the policy is to accept
    #[command(subcommand)]
    Enclave(enclave::Command),
    /// Sign, upload and show the policy
    Policy(policy::Args),
    /// List, suspend, resume and terminate instances' leases
    Lease(lease::Args),
    /// Back up, restore, check and tidy the store
    Store(store::Args),
    /// Show each order of the owner and the operators: who, what and when
    Audit(audit::Args),
    /// Check an SGX quote
    #[command(subcommand)]
    Quote(quote::Command),
    /// Get Intel's collateral, against which quotes are checked
    #[command(subcommand)]
    Collateral(collateral::Command),
    /// Check whether this machine can run enclaves
    Doctor(doctor::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::User(args) => users::run(args),
        Command::Init(args) => keys::init(&args),
        Command::Group(args) => group::run(&args),
        Command::Roots(args) => keys::roots(&args),
        Command::Enclave(command) => enclave::run(command),
        Command::Policy(args) => policy::run(args),
        Command::Lease(args) => lease::run(&args),
        Command::Store(args) => store::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Quote(command) => quote::run(command),
        Command::Collateral(command) => collateral::run(command),
        Command::Doctor(args) => doctor::run(&args),
    }
}

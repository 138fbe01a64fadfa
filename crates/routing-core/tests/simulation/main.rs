//! Real dispatchers and pools, with modelled clients, instances and networks, in virtual time.

mod chaos;
mod fairness;
mod finishing;
mod lifecycle;
mod sizing;
mod world;

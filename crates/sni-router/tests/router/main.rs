//! A real router on real sockets. The tests play its clients, its wrapper and its instances.

mod greetings;
mod overload;
mod relaying;
mod support;
mod wrappers;

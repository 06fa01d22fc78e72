//! Pools of devices that come and go: their tokens, their shared budget, and their load.

mod budget;
mod leaving;
mod load;
mod support;
mod tokens;

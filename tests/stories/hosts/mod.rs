//! Other engines, and older systems. `tests/hosts` runs these and more on each engine, in a virtual machine.

mod found;
mod old_git;
mod podman;
mod together;

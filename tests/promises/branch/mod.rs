//! Promise 6: writes reach only the run's own branch, and never a protected path.

mod approvals;
mod holds;
mod protected_paths;
mod pushes;

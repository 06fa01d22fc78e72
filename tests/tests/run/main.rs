//! `connectd run`, as an operator uses it.

mod git;
mod images;
mod lifecycle;
mod mistakes;
mod results;

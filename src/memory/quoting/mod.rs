//! How a piece of a note is put before a model: with its source, marked as data, and within a budget.

pub mod frame;

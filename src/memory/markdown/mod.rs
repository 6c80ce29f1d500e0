//! Markdown as memory reads it. The merge has a scanner of its own, since that one is part of the stored format.

pub mod absolute_paths;
pub mod canvas;
pub mod fact_lines;
pub mod inert;
pub mod line_ends;
pub mod links;
pub mod names;
pub mod outline;

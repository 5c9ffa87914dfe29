//! Pairs within a radius.

//! Time cut into slices, for the values that forget by age.

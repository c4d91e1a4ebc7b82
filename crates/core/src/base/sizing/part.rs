//! The error rate of one part of a layer.

use std::sync::LazyLock;

use libm::{exp, log1p};

use super::{Cells, MAX_PROBES};

/// The exact false-positive rate of one part.
///
/// A lookup passes if none of its distinct cells is clear, which by inclusion and exclusion is
/// Σ (-1)^j · E[C(distinct, j)] · P(j given cells are all clear). One item leaves j given cells
/// clear unless it takes their line and hits one of them.
pub struct PartRate {
    /// For each j: the signed weight, and the chance that an item in the line hits one of j cells.
    terms: [(f64, f64); MAX_PROBES as usize + 1],
}

impl PartRate {
    /// This margin covers the rounding in an alternating sum whose terms reach 35.
    const ROUNDING: f64 = 1e-13;

    pub fn of(cells: Cells, probes: u8) -> &'static Self {
        static ALL: LazyLock<[[PartRate; MAX_PROBES as usize]; 2]> = LazyLock::new(|| {
            [Cells::Bits, Cells::Counters]
                .map(|cells| std::array::from_fn(|i| PartRate::new(cells, i as u8 + 1)))
        });
        &ALL[usize::from(cells == Cells::Counters)][usize::from(probes) - 1]
    }

    fn new(cells: Cells, probes: u8) -> Self {
        let cells = f64::from(cells as u16);
        // E[C(distinct, j)], probe by probe: a probe completes a j-set from a (j-1)-set and a cell
        // that is new.
        let mut sets = [0.0; MAX_PROBES as usize + 1];
        sets[0] = 1.0;
        for _ in 0..probes {
            for j in (1..sets.len()).rev() {
                let j_cells = j as f64;
                sets[j] += (sets[j - 1] * (cells - j_cells + 1.0) - sets[j] * j_cells) / cells;
            }
        }
        let terms = std::array::from_fn(|j| {
            let sign = if j % 2 == 0 { 1.0 } else { -1.0 };
            let missed = (0..probes).fold(1.0, |all, _| all * (1.0 - j as f64 / cells));
            (sign * sets[j], 1.0 - missed)
        });
        Self { terms }
    }

    pub fn at(&self, items: f64, lines: u32) -> f64 {
        let terms = self.terms.iter().take_while(|(weight, _)| *weight != 0.0);
        let all_clear = |hit: f64| exp(items * log1p(-hit / f64::from(lines)));
        let rate: f64 = terms.map(|&(weight, hit)| weight * all_clear(hit)).sum();
        (rate + Self::ROUNDING).clamp(0.0, 1.0)
    }
}

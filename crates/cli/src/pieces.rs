//! Lets the client library read the tool's input.

use bloomline_client::set::{self, Pieces};
use bloomline_client::{Error, Result};
use bloomline_core::codec::lines::Data;

use crate::input::{Input, Piece};

impl set::Piece for Piece {
    fn data(&self) -> Data<'_> {
        Piece::data(self)
    }
}

/// Returns the client's own errors as they were, and wraps those of the input.
fn client_error(why: anyhow::Error) -> Error {
    why.downcast().unwrap_or_else(|why| Error::input(format_args!("{why:#}")))
}

impl Pieces for Input {
    type Piece = Piece;

    fn is_stream(&self) -> bool {
        self.has_pipe()
    }

    fn count(&mut self) -> Result<u64> {
        Input::count(self).map_err(client_error)
    }

    fn read<T: Send + 'static>(
        &mut self,
        prepare: impl Fn(&Piece) -> T + Send + Sync + 'static,
        mut consume: impl FnMut(&Piece, T) -> Result<()>,
    ) -> Result<()> {
        let consume = |piece: &Piece, prepared| Ok(consume(piece, prepared)?);
        Input::read(self, prepare, consume).map_err(client_error)
    }
}

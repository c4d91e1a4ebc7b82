//! What a Java handle points to.

use std::sync::PoisonError;

use bloomline_bindings::{Figures, Options, Remote, Result, Standalone};
use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use jni::JNIEnv;

use crate::convert::waiting;

/// An object that any number of threads may use at once.
pub enum Object {
    Remote(Remote),
    /// Readers on different threads take different shards of this lock, so they share no cache line.
    Standalone(ShardedLock<Standalone>),
}

impl Object {
    pub fn open(env: &JNIEnv, parent: Option<&Self>, method: &str, given: Options) -> Result<Self> {
        Ok(match (parent, method) {
            (Some(Self::Remote(it)), _) => Self::Remote(waiting(env, || it.open(method, given))?),
            (_, "connect") => Self::Remote(waiting(env, || Remote::connect(given))?),
            _ => Self::Standalone(ShardedLock::new(Standalone::open(method, given)?)),
        })
    }

    pub fn run(&self, env: &JNIEnv, method: &str, given: Options) -> Result<Figures> {
        match (self, method) {
            // A thread that has been interrupted must still be able to clean up.
            (Self::Remote(remote), "close") => remote.run(method),
            (Self::Remote(remote), _) => waiting(env, || remote.run(method)),
            (Self::Standalone(filter), "close") => {
                write(filter).close();
                Ok(Figures::new())
            }
            (Self::Standalone(filter), _) => read(filter).run(method, given),
        }
    }

    pub fn each(
        &self,
        env: &JNIEnv,
        method: &str,
        packed: &[u8],
        given: Options,
    ) -> Result<Vec<bool>> {
        match (self, method) {
            (Self::Remote(remote), _) => waiting(env, || remote.each(method, packed, given)),
            (Self::Standalone(filter), "add") => write(filter).add_each(packed),
            (Self::Standalone(filter), _) => read(filter).contains_each(packed),
        }
    }

    #[inline(always)]
    pub fn contains(&self, env: &JNIEnv, item: &[u8]) -> Result<bool> {
        match self {
            Self::Remote(remote) => match remote.try_contains(item) {
                Some(is_present) => Ok(is_present),
                None => waiting(env, || remote.one("contains", item)),
            },
            Self::Standalone(filter) => read(filter).contains(item),
        }
    }

    #[inline(never)]
    pub fn add(&self, env: &JNIEnv, item: &[u8]) -> Result<bool> {
        match self {
            Self::Remote(remote) => waiting(env, || remote.one("add", item)),
            Self::Standalone(filter) => write(filter).add(item),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Self::Standalone(filter) = self else { panic!("only a standalone filter has a file") };
        read(filter).to_bytes()
    }
}

#[inline(always)]
fn read(filter: &ShardedLock<Standalone>) -> ShardedLockReadGuard<'_, Standalone> {
    filter.read().unwrap_or_else(PoisonError::into_inner)
}

fn write(filter: &ShardedLock<Standalone>) -> ShardedLockWriteGuard<'_, Standalone> {
    filter.write().unwrap_or_else(PoisonError::into_inner)
}

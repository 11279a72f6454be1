//! The program that has [called](super::Call) the command on this thread, and takes the place of its terminal.

use std::cell::RefCell;
use std::path::PathBuf;

use kepflow::Control;
use kepflow::kidney::{Objective, Pool};

use super::Reply;

thread_local! {
    static CALLER: RefCell<Option<Caller>> = const { RefCell::new(None) };
}

/// What the caller has given, each under the name that stands for it among the arguments, and what it is given back.
#[derive(Default)]
pub struct Caller {
    pub control: Control,
    pub pools: Vec<(PathBuf, Pool)>,
    pub levels: Vec<(String, Objective)>,
    pub reply: Reply,
}

impl Caller {
    /// Does the `work` for this caller. The thread must not be reused if that panics.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> (T, Reply) {
        let outer = CALLER.replace(Some(self));
        let result = work();
        (result, CALLER.replace(outer).map(|caller| caller.reply).unwrap_or_default())
    }
}

/// Does something with the caller, if there is one.
pub fn with<T>(work: impl FnOnce(&mut Caller) -> T) -> Option<T> {
    CALLER.with_borrow_mut(|caller| caller.as_mut().map(work))
}

pub fn is_present() -> bool {
    with(|_| ()).is_some()
}

/// Adds to the reply, if there is a caller.
pub fn reply(add: impl FnOnce(&mut Reply)) {
    with(|caller| add(&mut caller.reply));
}

//! The store's promises, checked on a disk whose power can be cut.

mod crashes;
mod damage;
mod full_disk;
mod memory_disk;
mod node;
mod reference;
mod retention;
mod simulation;

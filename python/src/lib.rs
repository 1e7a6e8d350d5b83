//! The native part of the Python package, which gives it its docs, defaults and tables.

mod call;
mod engine;
mod evaluate;
mod inputs;
mod parts;
mod segment;
mod shape;
mod simulate;
mod train;
mod visit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::call::Error;
    #[pymodule_export]
    use crate::engine::Engine;
    #[pymodule_export]
    use crate::evaluate::{check, evaluate};
    #[pymodule_export]
    use crate::parts::{assemble, blueprint, combine, conclude, evaluate_part, examine_part, fit_part, update};
    #[pymodule_export]
    use crate::segment::{Segmentation, segment};
    #[pymodule_export]
    use crate::shape::shape;
    #[pymodule_export]
    use crate::simulate::simulate;
    #[pymodule_export]
    use crate::train::{Trained, train};
    #[pymodule_export]
    use crate::visit::Visit;
}

//! Arguments that several calls share.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use masthead_engine::Config;
use masthead_lab::config_file;
use masthead_tables::{Frame, ReadOptions};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3_arrow::PyTable;
use serde::de::DeserializeOwned;

use crate::call::refuse;

/// How to read a call's tables, and those of them that are in memory.
#[derive(FromPyObject)]
pub struct Reading {
    frames: Vec<(PathBuf, PyTable)>,
    columns: Vec<(String, String)>,
    features: Option<Vec<String>>,
    time_format: Option<String>,
    decimal: Option<String>,
}

/// A file or its contents, and a model for the main bucket.
#[derive(FromPyObject)]
pub struct Setup<'py> {
    file: Option<PathBuf>,
    contents: Option<Bound<'py, PyAny>>,
    model: Option<PathBuf>,
}

impl Reading {
    pub fn options(self) -> PyResult<ReadOptions> {
        let frame = |(name, table): (_, PyTable)| {
            let (batches, schema) = table.into_inner();
            (name, Frame { schema, batches })
        };
        Ok(ReadOptions {
            frames: self.frames.into_iter().map(frame).collect(),
            columns: self.columns,
            features: self.features,
            time_format: self.time_format.map(|text| parse("time_format", &text)).transpose()?,
            decimal: self.decimal.map(|text| parse("decimal", &text)).transpose()?,
        })
    }
}

impl Setup<'_> {
    pub fn config(&self) -> PyResult<Config> {
        let config = match (&self.file, &self.contents) {
            (Some(file), _) => config_file::read(file),
            (_, Some(contents)) => config_file::parse(&read::<toml::Table>("config", contents)?.to_string())
                .map_err(|cause| format!("config, written as TOML, {cause}")),
            _ => Ok(Config::default()),
        };
        config.and_then(|config| config_file::with_model(config, self.model.as_deref())).map_err(refuse)
    }

    pub fn policies(&self, named: &[String], others: bool) -> Vec<String> {
        config_file::policies(named, self.model.is_some(), others)
    }
}

pub fn parse<T: FromStr<Err: Display>>(argument: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|cause| refuse(format_args!("{argument}: {cause}")))
}

/// Reads dicts and lists as the server reads JSON. An error names the field.
pub fn read<T: DeserializeOwned>(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    serde_path_to_error::deserialize(&mut pythonize::Depythonizer::from_object(value)).map_err(|error| {
        let path = error.path().to_string();
        let dot = if path.starts_with(['[', '.']) { "" } else { "." };
        refuse(format_args!("{argument}{dot}{}: {}", path.trim_start_matches('.'), error.inner()))
    })
}

/// As in a table, the integer 7 is the id `7`.
pub struct Id(pub String);

impl FromPyObject<'_, '_> for Id {
    type Error = PyErr;
    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Id> {
        match value.cast::<PyString>() {
            Ok(text) => Ok(Id(text.to_cow()?.into())),
            Err(_) => Ok(Id(value.extract::<i128>()?.to_string())),
        }
    }
}

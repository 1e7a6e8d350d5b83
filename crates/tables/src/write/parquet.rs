//! Parquet output.

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use arrow_array::builder::{Float64Builder, Int32Builder, ListBuilder, StringBuilder, TimestampMillisecondBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Field, Kind};

const BATCH_ROWS: usize = 4_096;
const WAITING_BATCHES: usize = 4;

/// Bounds the writer's memory, and lets readers share a file between threads.
const GROUP_ROWS: usize = 1 << 18;

enum Builder {
    Time(TimestampMillisecondBuilder),
    Integer(Int32Builder),
    Number(Float64Builder),
    Text(StringBuilder),
    Set(ListBuilder<StringBuilder>),
}

impl Builder {
    fn new(kind: Kind) -> Builder {
        match kind {
            Kind::Time => Builder::Time(TimestampMillisecondBuilder::new().with_timezone("UTC")),
            Kind::Integer => Builder::Integer(Int32Builder::new()),
            Kind::Number => Builder::Number(Float64Builder::new()),
            Kind::Text => Builder::Text(StringBuilder::new()),
            Kind::Set => Builder::Set(ListBuilder::new(StringBuilder::new())),
        }
    }

    fn take(&mut self) -> ArrayRef {
        match self {
            Builder::Time(builder) => Arc::new(builder.finish()),
            Builder::Integer(builder) => Arc::new(builder.finish()),
            Builder::Number(builder) => Arc::new(builder.finish()),
            Builder::Text(builder) => Arc::new(builder.finish()),
            Builder::Set(builder) => Arc::new(builder.finish()),
        }
    }
}

/// Encoding and compressing take as long as making the rows, so they have a thread of their own.
pub(super) struct ParquetSink {
    batches: SyncSender<RecordBatch>,
    /// Taken once it has failed.
    encoder: Option<JoinHandle<Result<ArrowWriter<File>>>>,
    schema: SchemaRef,
    builders: Vec<Builder>,
    pending_rows: usize,
}

impl ParquetSink {
    pub(super) fn new(file: File, header: &[(String, Kind)]) -> Result<ParquetSink> {
        let mut builders: Vec<_> = header.iter().map(|&(_, kind)| Builder::new(kind)).collect();
        let fields = header
            .iter()
            .zip(&mut builders)
            .map(|((name, _), builder)| arrow_schema::Field::new(name, builder.take().data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_max_row_group_row_count(Some(GROUP_ROWS));
        // Queries skip row groups by time. The least and greatest of a text column cost much and help little.
        for (name, _) in header.iter().filter(|(_, kind)| *kind == Kind::Text) {
            properties = properties.set_column_statistics_enabled(name.as_str().into(), EnabledStatistics::None);
        }
        let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties.build()))?;
        let (batches, waiting) = sync_channel(WAITING_BATCHES);
        let encoder = thread::spawn(move || waiting.iter().try_for_each(|batch| writer.write(&batch)).map(|()| writer));
        Ok(ParquetSink { batches, encoder: Some(encoder), schema, builders, pending_rows: 0 })
    }

    pub(super) fn put(&mut self, column: usize, field: Option<Field<'_>>) {
        match (&mut self.builders[column], field) {
            (Builder::Time(builder), Some(Field::Time(time))) => builder.append_value(time.0),
            (Builder::Integer(builder), Some(Field::Integer(integer))) => builder.append_value(integer),
            (Builder::Number(builder), Some(Field::Number(number))) => builder.append_value(number),
            (Builder::Text(builder), Some(Field::Id(text) | Field::Category(text))) => builder.append_value(text),
            (Builder::Text(builder), Some(Field::Pool(pool))) => builder.append_value(pool.cell()),
            (Builder::Set(builder), Some(Field::Set(members))) => builder.append_value(members.iter().map(Some)),
            (Builder::Time(builder), None) => builder.append_null(),
            (Builder::Integer(builder), None) => builder.append_null(),
            (Builder::Number(builder), None) => builder.append_null(),
            (Builder::Text(builder), None) => builder.append_null(),
            (Builder::Set(builder), None) => builder.append_null(),
            (_, Some(field)) => unreachable!("{field:?} does not fit column {column}"),
        }
    }

    pub(super) fn end_row(&mut self) -> Result<()> {
        self.pending_rows += 1;
        if self.pending_rows == BATCH_ROWS { self.flush() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.flush()?;
        drop(self.batches);
        join(self.encoder)?.close().map(drop)
    }

    fn flush(&mut self) -> Result<()> {
        self.pending_rows = 0;
        let columns = self.builders.iter_mut().map(Builder::take).collect();
        let sent = self.batches.send(RecordBatch::try_new(self.schema.clone(), columns)?);
        sent.or_else(|_| join(self.encoder.take()).map(drop))
    }
}

fn join(encoder: Option<JoinHandle<Result<ArrowWriter<File>>>>) -> Result<ArrowWriter<File>> {
    let encoder = encoder.ok_or_else(|| ParquetError::General("an earlier write failed".into()))?;
    encoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

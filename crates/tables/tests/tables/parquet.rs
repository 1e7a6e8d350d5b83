use std::sync::Arc;

use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{
    ArrayRef, BooleanArray, Decimal128Array, DictionaryArray, Float32Array, Float64Array, Int64Array, LargeListArray,
    LargeStringArray, RecordBatch, StringViewArray, TimestampMicrosecondArray, TimestampNanosecondArray, UInt8Array,
};
use masthead_tables::ReadOptions;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::{Folder, collect, rows};

fn write(folder: &Folder, columns: Vec<(&str, ArrayRef)>, compression: Compression) -> std::path::PathBuf {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(compression).set_max_row_group_row_count(Some(1));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    folder.file("log.parquet", writer.into_inner().unwrap())
}

#[test]
fn every_usual_type_and_codec_reads_like_the_csv() {
    let folder = Folder::new();
    let expected =
        rows(&folder.file("log.csv", "time,item,click,propensity,pool\n1700000000,7,1,0.25,7|8\n1700000001,8,0,,8\n"));
    let times: [ArrayRef; 4] = [
        Arc::new(TimestampMicrosecondArray::from(vec![1_700_000_000_000_000, 1_700_000_001_000_000])),
        Arc::new(TimestampNanosecondArray::from(vec![1_700_000_000_000_000_001, 1_700_000_001_000_000_000])),
        Arc::new(Int64Array::from(vec![1_700_000_000_000, 1_700_000_001_000])),
        Arc::new(LargeStringArray::from(vec!["2023-11-14T22:13:20Z", "2023-11-14 22:13:21"])),
    ];
    let items: [ArrayRef; 4] = [
        Arc::new(Int64Array::from(vec![7, 8])),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["7", "8"])),
        Arc::new(StringViewArray::from(vec!["7", "8"])),
        Arc::new(Float64Array::from(vec![7.0, 8.0])),
    ];
    let clicks: [ArrayRef; 2] =
        [Arc::new(BooleanArray::from(vec![true, false])), Arc::new(UInt8Array::from(vec![1, 0]))];
    let propensities: [ArrayRef; 2] = [
        Arc::new(Float32Array::from(vec![0.25, f32::NAN])),
        Arc::new(Decimal128Array::from(vec![Some(25), None]).with_precision_and_scale(5, 2).unwrap()),
    ];
    let pools =
        LargeListArray::from_iter_primitive::<Int64Type, _, _>([Some(vec![Some(7), Some(8)]), Some(vec![Some(8)])]);
    let codecs = [
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::LZ4_RAW,
        Compression::ZSTD(Default::default()),
    ];
    for (index, codec) in codecs.into_iter().enumerate() {
        let columns = vec![
            ("pool", Arc::new(pools.clone()) as ArrayRef),
            ("time", times[index].clone()),
            ("item", items[index].clone()),
            ("click", clicks[index % 2].clone()),
            ("propensity", propensities[index % 2].clone()),
        ];
        assert_eq!(rows(&write(&folder, columns, codec)), expected, "case {index}");
    }
}

#[test]
fn a_mistake_names_its_row() {
    let folder = Folder::new();
    let column = |values: [i64; 3]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    let columns = vec![("time", column([1, 2, 3])), ("item", column([1, 2, 3])), ("click", column([0, 1, 5]))];
    let error = collect(&write(&folder, columns, Compression::SNAPPY), &ReadOptions::default(), |_| ()).unwrap_err();
    assert!(error.to_string().contains("log.parquet, row 3, column click: 5 is not 0 or 1"), "{error}");
}

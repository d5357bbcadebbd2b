package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// Sizes count the bytes of rows, and one more for each value, since an absent one takes room too.
const (
	batchSize    = 16 << 10
	rowGroupSize = 16 << 20
	pageSize     = 128 << 10
	// pagesSize is shared by the open pages of all columns.
	pagesSize = 4 << 20
)

// NewWriter starts a file.
func NewWriter(content io.Writer, l *Layout, codecName string) (*Writer, error) {
	if l.Root == nil {
		return nil, errors.New("the Parquet file is another program's, and cannot be continued")
	}
	codec, err := codecNamed(codecName)
	if err != nil {
		return nil, err
	}
	return newWriter(content, l, parquet.Compression(codec), parquet.KeyValueMetadata(layoutKey, l.signature)), nil
}

func newWriter(content io.Writer, l *Layout, options ...parquet.WriterOption) *Writer {
	options = append(options, l.schema,
		&parquet.WriterConfig{CreatedBy: writerName},
		parquet.DataPageVersion(1), // which every reader knows
		parquet.DataPageStatistics(false),
		parquet.PageBufferSize(min(pageSize, pagesSize/l.Root.end)),
		parquet.WriteBufferSize(0),
	)
	file := parquet.NewGenericWriter[any](content, options...)
	return &Writer{layout: l, file: file, columns: appendColumns(nil, l.Root)}
}

// Writer takes rows apart into columns, which it hands to the file in batches.
type Writer struct {
	layout  *Layout
	file    *parquet.GenericWriter[any]
	in      avro.Decoder
	columns []column
	held    []byte // the rows that columns point into
	// batchSize and groupSize tell how much is not yet passed on.
	batchSize, groupSize int
}

func (w *Writer) Write(rows []byte, layout *Layout) error {
	if layout.Signature() != w.layout.signature {
		return errors.New("rows do not have the Parquet file's schema")
	}
	for len(rows) > 0 {
		var row []byte
		row, rows = w.layout.Split(rows)
		if len(row) > rowGroupSize { // or else its page could be larger than we read back
			if err := w.endGroup(); err != nil {
				return err
			}
		}
		w.held = append(w.held, row...)
		w.in.Reset(w.held[len(w.held)-len(row):])
		w.in.Fixed(RowPrefix)
		w.take([]*Field{w.layout.Root}, 0)
		if w.in.Err() != nil || len(w.in.Rest()) > 0 {
			return errors.New("a row does not follow the Parquet file's schema")
		}
		w.batchSize += len(row)
		if w.batchSize >= batchSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) flush() error {
	if w.batchSize == 0 {
		return nil
	}
	for i, column := range w.file.ColumnWriters() {
		values := w.columns[i].values
		if _, err := column.WriteRowValues(unsafe.Slice((*parquet.Value)(unsafe.Pointer(&values[0])), len(values))); err != nil {
			return fmt.Errorf("writing a Parquet column: %w", err)
		}
		w.columns[i].values = values[:0]
	}
	w.groupSize += w.batchSize
	w.held, w.batchSize = w.held[:0], 0
	if w.groupSize < rowGroupSize {
		return nil
	}
	return w.endGroup()
}

func (w *Writer) endGroup() error {
	if err := w.flush(); err != nil {
		return err
	}
	w.groupSize = 0
	return w.file.Flush()
}

func (w *Writer) Close() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.file.Close()
}

// take takes the values of some fields off the row. Repeated is the repetition level of their first values.
func (w *Writer) take(fields []*Field, repeated int) {
	for _, f := range fields {
		if f.kind == avro.Union {
			f = w.branch(f, repeated)
			if f == nil {
				continue
			}
		} else if f.kind == avro.Null || f.Optional && !w.in.Boolean() {
			w.absent(f, repeated, f.defined-1)
			continue
		}
		var v value
		switch f.kind {
		case avro.Record:
			w.take(f.Members, repeated)
			continue
		case avro.Array, avro.Map:
			w.items(f, repeated)
			continue
		case avro.Boolean:
			if w.in.Boolean() {
				v.bits = 1
			}
		case avro.Int, avro.Long:
			v.bits = uint64(w.in.Long())
		case avro.Float:
			v.bits = uint64(math.Float32bits(w.in.Float()))
		case avro.Double:
			v.bits = math.Float64bits(w.in.Double())
		default:
			data := w.bytes(f)
			v.bytes, v.bits = unsafe.SliceData(data), uint64(len(data))
		}
		c := &w.columns[f.first]
		v.tag = c.tags[repeated]
		c.values = append(c.values, v)
		w.batchSize++
	}
}

// branch gives the member that a union has, or nil for a null. The others are absent.
func (w *Writer) branch(union *Field, repeated int) *Field {
	index := w.in.Index(union.firstBranch()+len(union.Members)) - union.firstBranch()
	if index < 0 {
		w.absent(union, repeated, max(union.defined-1, 0))
		return nil
	}
	chosen := union.Members[index]
	for _, member := range union.Members {
		if member != chosen {
			w.absent(member, repeated, union.defined)
		}
	}
	return chosen
}

func (w *Writer) items(f *Field, repeated int) {
	more := w.in.Boolean()
	if !more {
		w.absent(f, repeated, f.defined)
	}
	for ; more; more, repeated = w.in.Boolean(), f.repeated {
		w.take(f.Members, repeated)
	}
}

func (w *Writer) absent(f *Field, repeated, defined int) {
	for column := f.first; column < f.end; column++ {
		c := &w.columns[column]
		c.values = append(c.values, value{tag: tagOf(parquet.NullValue().Level(repeated, defined, column))})
	}
	w.batchSize += f.end - f.first
}

// value is laid out as a [parquet.Value]. Making one through the library takes several times as long.
type value struct {
	bytes *byte
	// bits are those of a number, or the count of the bytes.
	bits uint64
	// tag has the kind, the levels and the column.
	tag uint64
}

var valueKinds = map[avro.Kind]parquet.Kind{
	avro.Boolean: parquet.Boolean, avro.Int: parquet.Int32, avro.Long: parquet.Int64, avro.Float: parquet.Float, avro.Double: parquet.Double,
	avro.Bytes: parquet.ByteArray, avro.String: parquet.ByteArray, avro.Fixed: parquet.FixedLenByteArray,
}

func tagOf(v parquet.Value) uint64 { return (*value)(unsafe.Pointer(&v)).tag }

// column is the values that are not yet passed on.
type column struct {
	values []value
	// tags are those of a value that is there, for each repetition level.
	tags []uint64
}

func appendColumns(columns []column, f *Field) []column {
	for _, member := range f.Members {
		columns = appendColumns(columns, member)
	}
	if len(f.Members) > 0 {
		return columns
	}
	var c column
	for repeated := range f.repeated + 1 {
		c.tags = append(c.tags, tagOf(parquet.ZeroValue(valueKinds[f.kind]).Level(repeated, f.defined, f.first)))
	}
	return append(columns, c)
}

func (w *Writer) bytes(f *Field) []byte {
	if f.kind == avro.Fixed {
		return w.in.Fixed(f.Size)
	}
	data := w.in.Bytes()
	if isWideDecimal(f.Precision) && len(data) > 0 && len(data) < WideDecimalSize {
		sign := byte(int8(data[0]) >> 7)
		data = append(bytes.Repeat([]byte{sign}, WideDecimalSize-len(data)), data...)
	}
	return data
}

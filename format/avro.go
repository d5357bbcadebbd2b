package format

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

const (
	avroRowPrefix = 4
	// These leave room within what we can read back.
	maxAvroRow    = convert.MaxRowSize - 1<<20
	maxAvroSchema = 3 << 20
)

// Avro is container files with the writer's schema. It compresses inside the file, so the
// file itself must be left uncompressed. Its rows have the cells that [JSON] gives.
type Avro struct {
	// Codec is "gzip" (or "zip") for deflate, or "zstd". Blank and "none" compress nothing.
	Codec string
}

// Extension implements [Format].
func (Avro) Extension() string { return ".avro" }

func (f Avro) codec() (string, error) {
	switch strings.ToLower(f.Codec) {
	case "", "none":
		return "null", nil
	case "gzip", "zip":
		return "deflate", nil
	case "zstd":
		return "zstandard", nil
	}
	return "", fmt.Errorf("there is no Avro compression %q: use none, gzip, zip or zstd", f.Codec)
}

// avroLayout describes rows that are a 32-bit length and a record.
type avroLayout struct {
	text      string
	signature string // the schema without its docs and defaults
	plan      *convert.Plan
}

func newAvroLayout(text string) (*avroLayout, error) {
	schema, err := avro.ParseSchema([]byte(text))
	if err != nil {
		return nil, err
	}
	return &avroLayout{text, schema.Text(), convert.Planner{}.CompileRoot(schema, nil)}, nil
}

func (l *avroLayout) Signature() string { return l.signature }
func (l *avroLayout) Columns() []string { return nil }

func (l *avroLayout) Split(rows []byte) (first, rest []byte) {
	end := avroRowPrefix + binary.LittleEndian.Uint32(rows)
	return rows[:end], rows[end:]
}

func (l *avroLayout) Cells(reuse []Cell, row []byte) []Cell {
	return cellsAsInJSON(reuse, row[avroRowPrefix:], l.plan)
}

func cellsAsInJSON(reuse []Cell, data []byte, plan *convert.Plan) []Cell {
	var record avro.Decoder
	record.Reset(data)
	json := convert.Converter{Notation: convert.JSONText}
	return jsonLayout{}.Cells(reuse, json.Value(make([]byte, 0, 128+3*len(data)), &record, plan, math.MaxInt32))
}

// NewEncoder implements [Format].
func (f Avro) NewEncoder(schema *avro.Type, exclude []string) (Encoder, error) {
	if _, err := f.codec(); err != nil {
		return nil, err
	}
	copier := convert.NewCopier(schema, exclude)
	text := schema.Source
	if text == "" || copier.Schema != schema {
		text = copier.Schema.Text()
	}
	if len(text) > maxAvroSchema {
		return nil, avro.PastLimit("the size of the schema", maxAvroSchema)
	}
	layout, err := newAvroLayout(text)
	if err != nil {
		return nil, err
	}
	return avroEncoder{copier, layout}, nil
}

type avroEncoder struct {
	copier *convert.Copier
	layout *avroLayout
}

func (e avroEncoder) Encode(dst []byte, record *avro.Decoder) ([]byte, Layout) {
	start := len(dst)
	dst = e.copier.Record(append(dst, make([]byte, avroRowPrefix)...), record, maxAvroRow)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-avroRowPrefix))
	return dst, e.layout
}

// NewReader implements [Format].
func (Avro) NewReader(content io.Reader) (Reader, error) {
	r := new(avroReader)
	text, err := r.container.Open(content, "")
	if err == nil {
		r.layout, err = newAvroLayout(text)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

type avroReader struct {
	container avro.Container
	layout    *avroLayout
	records   int // left in the block
	block     avro.Decoder
	row       []byte
}

func (r *avroReader) Layout() Layout { return r.layout }

func (r *avroReader) Next() ([]byte, error) {
	for r.records == 0 {
		if err := r.block.EndBlock(); err != nil {
			return nil, err
		}
		records, data, err := r.container.Next()
		if err != nil {
			return nil, err
		}
		r.records = records
		r.block.Reset(data)
	}
	r.records--
	r.block.Reset(r.block.Rest()) // the limits on a block of input do not hold for one that we wrote
	record := r.block.Take(r.layout.plan.Type)
	r.row = append(binary.LittleEndian.AppendUint32(r.row[:0], uint32(len(record))), record...)
	return r.row, r.block.Err()
}

// NewWriter implements [Format].
func (f Avro) NewWriter(content io.Writer, layout Layout) (Writer, error) {
	codec, err := f.codec()
	if err != nil {
		return nil, err
	}
	own := layout.(*avroLayout)
	// A marker that is not random lets the same rows give the same bytes.
	hash := sha256.Sum256([]byte(own.signature))
	file, err := avro.NewWriter(content, own.text, codec, [16]byte(hash[:]))
	return avroWriter{file, own}, err
}

type avroWriter struct {
	file   *avro.Writer
	layout *avroLayout
}

func (w avroWriter) Write(rows []byte, layout Layout) error {
	if layout.Signature() != w.layout.signature {
		return errors.New("rows do not have the Avro file's schema")
	}
	for len(rows) > 0 {
		var row []byte
		row, rows = w.layout.Split(rows)
		if err := w.file.Add(row[avroRowPrefix:]); err != nil {
			return err
		}
	}
	return nil
}

func (w avroWriter) Close() error { return w.file.Flush() }

package format

import (
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/parquetfile"
)

// Parquet is typed columns in schema order. It compresses inside the file, so the file
// itself must be left uncompressed. Its rows have the cells that [JSON] gives.
type Parquet struct {
	// Codec is "gzip" (or "zip"), "zstd" or "snappy". Blank and "none" also mean snappy.
	Codec string
}

// Extension implements [Format].
func (Parquet) Extension() string { return ".parquet" }

// NewEncoder implements [Format].
func (f Parquet) NewEncoder(schema *avro.Type, exclude []string) (Encoder, error) {
	encoder, err := parquetfile.NewEncoder(schema, exclude, f.Codec)
	if err != nil {
		return nil, err
	}
	return parquetEncoder{encoder}, nil
}

// NewReader implements [Format]. Another program's file has no rows, and a signature that no encoder has.
func (Parquet) NewReader(content io.Reader) (Reader, error) {
	reader, err := parquetfile.NewReader(content)
	if err != nil {
		return nil, err
	}
	return parquetReader{reader}, nil
}

// NewWriter implements [Format].
func (f Parquet) NewWriter(content io.Writer, layout Layout) (Writer, error) {
	writer, err := parquetfile.NewWriter(content, layout.(parquetLayout).Layout, f.Codec)
	if err != nil {
		return nil, err
	}
	return parquetWriter{writer}, nil
}

// These give the types of parquetfile, which cannot import this package, its interfaces.
type (
	parquetLayout  struct{ *parquetfile.Layout }
	parquetEncoder struct{ *parquetfile.Encoder }
	parquetReader  struct{ *parquetfile.Reader }
	parquetWriter  struct{ *parquetfile.Writer }
)

func (parquetLayout) Columns() []string { return nil }

func (l parquetLayout) Cells(reuse []Cell, row []byte) []Cell {
	if l.Root == nil || len(row) < parquetfile.RowPrefix {
		return reuse[:0]
	}
	return cellsAsInJSON(reuse, row[parquetfile.RowPrefix:], l.Plan())
}

func (e parquetEncoder) Encode(dst []byte, record *avro.Decoder) ([]byte, Layout) {
	dst, layout := e.Encoder.Encode(dst, record)
	return dst, parquetLayout{layout}
}

func (r parquetReader) Layout() Layout { return parquetLayout{r.Reader.Layout()} }

func (w parquetWriter) Write(rows []byte, layout Layout) error {
	return w.Writer.Write(rows, layout.(parquetLayout).Layout)
}

// Package parquetfile writes rows to Parquet files and reads them back, and reads any program's file as Avro.
// It touches only the streams that it is given.
package parquetfile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

const (
	writerName = "radar-output-restructure"
	// layoutKey names the entry in a file's metadata that holds its layout's signature.
	// A change in what signatures mean needs a new key, so that older releases leave such files alone.
	layoutKey = "radar.layout.v1"
	// maxValues bounds a row's values in all columns, where every absent one counts too.
	maxValues = 1 << 22
)

var errValues = avro.PastLimit("the number of column values in a record", maxValues)

func codecNamed(name string) (compress.Codec, error) {
	switch strings.ToLower(name) {
	case "", "none", "snappy":
		return &parquet.Snappy, nil
	case "gzip", "zip":
		return &parquet.Gzip, nil
	case "zstd":
		return &parquet.Zstd, nil
	}
	return nil, fmt.Errorf("there is no Parquet compression %q: use none, gzip, zip or zstd", name)
}

// Layout describes rows that are a 32-bit length and then a record of Avro. Its schema follows from the fields alone:
// null is the first branch of a union, and each item of an array or map is a block of its own.
// So layouts with one signature have the same rows, whatever schemas they came from.
type Layout struct {
	Root *Field // nil for a file that we cannot continue
	// Plan prints such a record.
	Plan      func() *convert.Plan
	schema    *parquet.Schema
	signature string
}

// Present stands before an optional value or an item, as the second branch or a block of one. Absent is a null, or ends the items.
const Absent, Present = 0, convert.SecondBranch

// RowPrefix is the size of the length before a row.
const RowPrefix = 4

// foreign is the layout of another program's file. No encoder has its signature.
var foreign = &Layout{signature: "foreign"}

func newLayout(root *Field) (*Layout, error) {
	node, err := root.place(0, 0, 0)
	if err != nil {
		return nil, err
	}
	if root.Type == "json" { // a file's top level must be a group
		node = parquet.Group{"record": node}
	}
	signature, err := json.Marshal(root)
	plan := sync.OnceValue(func() *convert.Plan {
		parts := convert.Planner{}
		whole := parts.CompileRoot(root.avroType(), nil)
		for t, part := range parts {
			part.IsPadded = isWideDecimal(t.Precision)
		}
		return whole
	})
	return &Layout{root, plan, parquet.NewSchema("record", node), string(signature)}, err
}

func (l *Layout) Signature() string { return l.signature }

func (l *Layout) Split(rows []byte) (first, rest []byte) {
	if len(rows) >= RowPrefix {
		if end := RowPrefix + int(binary.LittleEndian.Uint32(rows)); end <= len(rows) {
			return rows[:end], rows[end:]
		}
	}
	return rows, nil
}

// setRowLength fills in the prefix that was left open at the start of a row.
func setRowLength(row []byte) {
	binary.LittleEndian.PutUint32(row, uint32(len(row)-RowPrefix))
}

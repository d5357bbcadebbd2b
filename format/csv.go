package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/formula"
)

const (
	maxColumns = 1 << 18
	// maxCachedLayouts bounds, in bytes, what an encoder keeps of records whose columns always differ.
	maxCachedLayouts = 4 << 20
)

// CSV is comma-separated text with a header of dotted paths.
type CSV struct {
	// KeepFormulas writes and reads text as it is. Otherwise text that a spreadsheet would run has an apostrophe before it.
	KeepFormulas bool
	// ReadableValues prints dates, times and decimals as people write them, not as Avro stores them.
	ReadableValues bool
}

// storedCSV is how a tree records the options. Trees that record none kept their formulas.
type storedCSV struct{ EscapeFormulas, ReadableValues bool }

// MarshalJSON gives the options as a tree records them.
func (f CSV) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedCSV{!f.KeepFormulas, f.ReadableValues})
}

// UnmarshalJSON takes the options as a tree records them.
func (f *CSV) UnmarshalJSON(text []byte) error {
	var stored storedCSV
	err := json.Unmarshal(text, &stored)
	*f = CSV{!stored.EscapeFormulas, stored.ReadableValues}
	return err
}

// Extension implements [Format].
func (CSV) Extension() string { return ".csv" }

// NewEncoder implements [Format].
func (f CSV) NewEncoder(schema *avro.Type, exclude []string) (Encoder, error) {
	root := convert.Planner{}.CompileRoot(schema, exclude)
	return &csvEncoder{
		cells:   convert.Converter{Root: root, Notation: convert.CSVCells, Readable: f.ReadableValues, EscapeFormulas: !f.KeepFormulas},
		names:   convert.Converter{Root: root, Notation: convert.CSVNames, EscapeFormulas: !f.KeepFormulas},
		layouts: map[string]*csvLayout{},
		open:    schema.Name == avro.InferredName,
	}, nil
}

type csvEncoder struct {
	cells, names convert.Converter
	layouts      map[string]*csvLayout // by trace
	cachedSize   int
	open         bool
	// The last record's, which the next nearly always shares.
	lastTrace []byte
	last      *csvLayout
}

func (e *csvEncoder) Encode(dst []byte, record *avro.Decoder) ([]byte, Layout) {
	start := record.Rest()
	dst = e.cells.Line(dst, record)
	trace := e.cells.Trace()
	if e.last != nil && bytes.Equal(trace, e.lastTrace) || record.Err() != nil {
		return dst, e.last
	}
	if layout, ok := e.layouts[string(trace)]; ok {
		e.lastTrace, e.last = append(e.lastTrace[:0], trace...), layout
		return dst, layout
	}

	var again avro.Decoder
	again.Reset(start)
	header := e.names.Line(nil, &again)
	layout, err := newCSVLayout(header, e.names.EscapeFormulas)
	err = cmp.Or(again.Err(), err)
	if err != nil {
		record.Fail(err)
		return dst, nil
	}
	layout.open = e.open
	e.cachedSize += len(trace) + len(header)
	if e.cachedSize > maxCachedLayouts {
		e.layouts, e.cachedSize = map[string]*csvLayout{}, 0
	}
	e.layouts[string(trace)] = layout
	return dst, layout
}

type csvLayout struct {
	header    string // with its line end
	columns   []string
	signature string
	// escaped says that formulas are, and open is [IsOpen].
	escaped, open bool
}

func newCSVLayout(header []byte, escaped bool) (*csvLayout, error) {
	layout := &csvLayout{header: string(header), columns: []string{}, escaped: escaped}
	// Spreadsheets save a byte-order mark, which is no part of the first name.
	line := trimLineEnd(bytes.TrimPrefix(header, []byte("\uFEFF")))
	for more := len(line) > 0; more; {
		if len(layout.columns) == maxColumns {
			return nil, avro.PastLimit("the number of columns", maxColumns)
		}
		var name []byte
		name, line, more = convert.CutCSVCell(line)
		layout.columns = append(layout.columns, string(convert.ValidUTF8(layout.text(name))))
	}
	var signature strings.Builder
	for _, name := range slices.Sorted(slices.Values(layout.columns)) {
		signature.WriteString(name)
		signature.WriteByte(0xff) // is in no UTF-8 text
	}
	layout.signature = signature.String()
	return layout, nil
}

func (l *csvLayout) Signature() string { return l.signature }
func (l *csvLayout) Columns() []string { return l.columns }

func (l *csvLayout) Split(rows []byte) (first, rest []byte) {
	if end := csvRowEnd(rows); end > 0 {
		return rows[:end], rows[end:]
	}
	return rows, nil
}

// csvRowEnd finds the end of the first line feed that is outside quotes, or gives 0.
func csvRowEnd(text []byte) (end int) {
	for quotes := 0; ; {
		length := bytes.IndexByte(text[end:], '\n') + 1
		if length == 0 {
			return 0
		}
		quotes += bytes.Count(text[end:end+length], []byte{'"'})
		end += length
		if quotes%2 == 0 {
			return end
		}
	}
}

func (l *csvLayout) Cells(reuse []Cell, row []byte) []Cell {
	cells, line := reuse[:0], trimLineEnd(row)
	for more := len(line) > 0 || len(l.columns) > 0; more; {
		var cell Cell
		if i := len(cells); i < len(l.columns) {
			cell.Name = l.columns[i]
		} else {
			cell.Name = strconv.Itoa(i) // the original's deduplication left rows with too many cells
		}
		cell.Text, line, more = convert.CutCSVCell(line)
		if string(cell.Text) == convert.EmptyText && len(l.columns) > 1 {
			cell.Kind = String
		}
		cell.Text = l.text(cell.Text)
		cells = append(cells, cell)
	}
	return cells
}

func (l *csvLayout) text(cell []byte) []byte {
	if l.escaped {
		return formula.Unescape(unquote(cell))
	}
	return unquote(cell)
}

// Verbatim gives a layout that reads the rows of a file as if no formula in them was escaped. It gives nil if this one does.
func Verbatim(layout Layout) Layout {
	csv, ok := layout.(*csvLayout)
	if !ok || !csv.escaped {
		return nil
	}
	verbatim := *csv
	verbatim.escaped = false
	return &verbatim
}

func trimLineEnd(row []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(row, []byte{'\n'}), []byte{'\r'})
}

func unquote(cell []byte) []byte {
	if len(cell) < 2 || cell[0] != '"' || cell[len(cell)-1] != '"' {
		return cell
	}
	cell = cell[1 : len(cell)-1]
	if bytes.IndexByte(cell, '"') < 0 {
		return cell
	}
	return bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
}

// NewWriter implements [Format].
func (f CSV) NewWriter(content io.Writer, layout Layout) (Writer, error) {
	_, err := io.WriteString(content, layout.(*csvLayout).header)
	return f.Continue(content, layout), err
}

// Continue implements [Continuer].
func (CSV) Continue(content io.Writer, layout Layout) Writer {
	return &csvWriter{content: content, layout: layout.(*csvLayout), positions: map[string][]int{}}
}

type csvWriter struct {
	content io.Writer
	layout  *csvLayout
	// positions has, by the header of some rows, where those have each of the file's columns.
	positions map[string][]int
	cells     [][]byte
	out       []byte
}

func (w *csvWriter) Close() error { return nil }

func (w *csvWriter) Write(rows []byte, layout Layout) error {
	if from := layout.(*csvLayout); from.header != w.layout.header {
		rows = w.rearrange(rows, from)
	}
	_, err := w.content.Write(rows)
	return err
}

package transcode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// Writing is what is known of how some CSV or JSON outputs were written.
type Writing struct {
	// JSON is false for CSV. Format is set for any other, whose cells are then taken as those of CSV are.
	JSON                         bool
	Format                       format.Format
	KeepFormulas, ReadableValues bool
	// OwnColumns says that each row of CSV has just the columns of its record, also if that came from JSON.
	OwnColumns    bool
	ExcludeFields []string
	// Schemas are those that a row may have had, the likeliest first.
	Schemas []*avro.Type

	padsDecimals bool
}

// NewTyped makes a reader of the outputs that were written so. It takes no wrapping.
//
// A row gets the schema that names its columns best and can hold its values. That schema loses the fields which
// the row lacks. A column that it does not name, or whose value it cannot hold, is text in CSV, and in JSON what
// JSON says. docs/lifecycle.md has the rule for what CSV cannot tell.
func NewTyped(writing Writing) Reader {
	r := &typedReader{Writing: writing, outlines: map[string]*outline{}, dotted: dottedNames{}}
	r.parser.keepsTexts = true
	// Connect's decimal 1234, given as a number, would also pass for base64 under the schema of a record that has it null.
	numbers := func(schema *avro.Type) int { return strings.Count(schema.Source, avro.LogicalJSON+`","precision"`) }
	r.Schemas = slices.SortedStableFunc(slices.Values(r.Schemas), func(a, b *avro.Type) int { return numbers(b) - numbers(a) })
	seen := map[*avro.Type]bool{}
	for _, schema := range writing.Schemas {
		findDottedNames(schema, r.dotted, seen)
		if schema.Name != avro.InferredName {
			r.declared = append(r.declared, schema)
		}
	}
	if !writing.JSON && writing.Format == nil && !writing.OwnColumns {
		r.merged = mergeInferred(writing.Schemas)
	}
	return r
}

type typedReader struct {
	Writing
	// declared are the schemas that were not inferred from JSON.
	declared   []*avro.Type
	dotted     dottedNames
	outlines   map[string]*outline // by CSV's columns, or JSON's shape
	cachedSize int
	// merged is set if rows may lack some of their file's columns. Header is then the outline of all, and filled tells the last row's.
	merged *avro.Type
	header *outline
	filled []byte

	rows    format.Reader
	count   int
	ended   bool
	outline *outline // of the last row
	parser  jsonParser
	cells   []format.Cell
	texts   [][]byte // nil for a cell of CSV that has nothing
	blocks  blocks
}

// outline is a row without its values.
type outline struct {
	key  string
	root shapeNode
	// plans are those of the schemas that name the columns best.
	plans []*plan
}

func (r *typedReader) Open(file io.Reader, _ string) (err error) {
	r.start(nil)
	switch {
	case r.JSON:
		r.rows, err = format.JSON{}.NewReader(file)
		return err
	case r.Format != nil:
		r.rows, err = r.Format.NewReader(file)
		return err
	}
	r.rows, err = format.CSV{KeepFormulas: r.KeepFormulas}.NewReader(file)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.rows.Layout().Columns(), isBinary) {
		return errors.New("the header is not text")
	}
	r.useColumns(r.rows.Layout().Columns())
	r.header = r.outline
	return nil
}

func (r *typedReader) start(rows format.Reader) {
	r.rows, r.count, r.ended, r.outline, r.blocks = rows, 0, false, nil, blocks{data: r.blocks.data, ends: r.blocks.ends}
}

// isBinary tells a name that no writer gives a column, as when a file holds zeros or is compressed.
func isBinary(name string) bool { return !utf8.ValidString(name) || strings.HasPrefix(name, "\x00") }

func (r *typedReader) useColumns(columns []string) {
	key := strings.Join(columns, "\xff") // which is in no UTF-8 text
	r.outline = r.outlines[key]
	if r.outline == nil {
		r.outline = r.newOutline(key, nestColumns(columns, r.dotted), r.Schemas)
	}
}

func (r *typedReader) Close() { r.rows = nil }

func (r *typedReader) newOutline(key string, root shapeNode, schemas []*avro.Type) *outline {
	o := &outline{key: key, root: root}
	if len(schemas) == 0 {
		schemas = []*avro.Type{nil}
	}
	for _, schema := range schemas {
		p := r.newPlan(schema, &o.root, nil)
		if len(o.plans) > 0 && p.deviations < o.plans[0].deviations {
			o.plans = nil
		}
		if len(o.plans) == 0 || p.deviations == o.plans[0].deviations {
			o.plans = append(o.plans, p)
		}
	}
	r.makeRoom(len(o.plans) * len(key))
	r.outlines[key] = o
	return o
}

// makeRoom counts some bytes of plans for each byte of their outline.
func (r *typedReader) makeRoom(size int) {
	r.cachedSize += 16 * size
	if r.cachedSize > maxCached {
		r.outlines, r.cachedSize = map[string]*outline{}, 0
	}
}

func (r *typedReader) Next() (Block, error) { return r.blocks.next(r.record) }

// record appends the next record to dst.
func (r *typedReader) record(dst []byte) (_ []byte, schema string, err error) {
	if r.ended {
		return dst, "", io.EOF
	}
	r.count++
	row, err := r.rows.Next()
	switch {
	case err != nil:
		r.ended = true
	case r.JSON:
		err = r.splitJSON(row)
	case r.Format != nil:
		r.splitCells(row)
	default:
		err = r.splitCSV(row)
	}
	if err == nil {
		dst, schema, err = r.encode(dst)
	}
	if err != nil && err != io.EOF {
		err = fmt.Errorf("row %d: %w", r.count, err)
	}
	return dst, schema, err
}

func (r *typedReader) splitCSV(row []byte) error {
	layout := r.rows.Layout()
	if len(row) <= len("\r\n") || !r.splitPlain(bytes.TrimSuffix(row[:len(row)-1], []byte{'\r'})) {
		r.cells, r.texts = layout.Cells(r.cells, row), r.texts[:0]
		for i := range r.cells {
			r.texts = append(r.texts, textOf(r.cells[i]))
		}
	}
	if len(r.texts) != len(layout.Columns()) {
		return fmt.Errorf("it has %d cells for %d columns", len(r.texts), len(layout.Columns()))
	}
	if r.merged != nil {
		r.leaveOutEmpty()
	}
	return nil
}

// textOf tells empty text from a cell that has nothing.
func textOf(cell format.Cell) []byte {
	if len(cell.Text) == 0 && cell.Kind == format.String {
		return []byte{}
	}
	return nothingIfEmpty(cell.Text)
}

func nothingIfEmpty(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return text
}

func isNothing(text []byte) bool { return text == nil }

func (r *typedReader) splitCells(row []byte) {
	var columns []string
	r.cells, r.texts = r.rows.Layout().Cells(r.cells, row), r.texts[:0]
	for _, cell := range r.cells {
		if cell.Kind != format.Empty {
			columns, r.texts = append(columns, cell.Name), append(r.texts, textOf(cell))
		}
	}
	r.useColumns(columns)
}

// splitPlain is the quick way. It gives up at a cell that is quoted or may be escaped.
func (r *typedReader) splitPlain(line []byte) (ok bool) {
	texts := r.texts[:0]
	for len(line) == 0 || line[0] != '"' && line[0] != '\'' {
		end := bytes.IndexByte(line, ',') //nolint:modernize // bytes.Cut takes longer
		if end < 0 {
			texts = append(texts, nothingIfEmpty(line))
			r.texts = texts
			return true
		}
		texts, line = append(texts, nothingIfEmpty(line[:end])), line[end+1:]
	}
	return false
}

func (r *typedReader) splitJSON(row []byte) error {
	p := &r.parser
	p.parse(p.data[:0], row, true)
	if p.err != nil {
		return p.err
	}
	r.texts = p.texts
	if r.outline == nil || r.outline.key != string(p.shape) {
		r.outline = r.outlines[string(p.shape)]
	}
	if r.outline == nil {
		var d avro.Decoder
		d.Reset(p.shape)
		root := readShape(&d)
		numberCells(&root, 0)
		r.outline = r.newOutline(string(p.shape), root, r.schemasFor(p.shape))
	}
	return nil
}

// schemasFor lets a row of JSON show which inferred schema was its own, since there may be one for each row.
func (r *typedReader) schemasFor(shape []byte) []*avro.Type {
	if len(r.declared) == len(r.Schemas) {
		return r.Schemas
	}
	known, err := inferShape(shape)
	if err != nil {
		return r.declared
	}
	own, err := avro.ParseSchema([]byte(known.schema))
	if err != nil {
		return r.declared
	}
	return append(slices.Clip(r.declared), own)
}

// encode appends the row that was split last.
func (r *typedReader) encode(dst []byte) ([]byte, string, error) {
	plans := r.outline.plans
	if len(plans) > 1 {
		// So "1.10" is text if one of the schemas says so.
		for _, exactly := range []bool{true, false} {
			for _, p := range plans {
				encoded, misfit := p.encode(dst, r.texts, exactly)
				if misfit == nil {
					return encoded, p.schema, nil
				}
			}
		}
	}
	for p := plans[0]; ; {
		encoded, misfit := p.encode(dst, r.texts, false)
		if misfit == nil {
			return encoded, p.schema, nil
		}
		if slices.Contains(p.untyped, misfit.cell) {
			return dst, "", errors.New("it has a value that no type can hold")
		}
		if misfit.without == nil {
			r.makeRoom(len(r.outline.key))
			misfit.without = r.newPlan(p.writer, &r.outline.root, append(slices.Clone(p.untyped), misfit.cell))
		}
		p = misfit.without
	}
}

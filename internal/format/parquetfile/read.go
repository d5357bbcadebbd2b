package parquetfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// The pages that one row needs at once may take this much memory, and some more for each byte of the file.
const (
	freePageMemory    = 256 << 20
	pageMemoryPerByte = 16
)

var errColumns = errors.New("the columns of the Parquet file do not make whole rows")

// Reader puts rows together from the columns, holding one page of each.
type Reader struct {
	layout  *Layout
	stored  sizedReaderAt
	file    *metadata // nil if it is not ours
	leaves  []leaf
	columns []columnReader
	// isInput holds the file to the limits for input.
	isInput bool

	nextGroup int
	groupRows int64 // left in this row group
	rowsRead  int64
	row       []byte
	values    int // in this row
	err       error
}

// Layout is that of all the rows.
func (r *Reader) Layout() *Layout { return r.layout }

// Next gives a row, which is valid until the next call, or io.EOF.
func (r *Reader) Next() ([]byte, error) {
	if r.file != nil && r.err == nil {
		var found bool
		r.row = append(r.row[:0], make([]byte, RowPrefix)...)
		found, r.err = r.readRow()
		if found {
			setRowLength(r.row)
			return r.row, nil
		}
	}
	if r.err == nil {
		r.err = io.EOF
	}
	return nil, r.err
}

// readRow appends to r.row.
func (r *Reader) readRow() (found bool, err error) {
	defer catchFault(&err)
	for r.groupRows == 0 {
		if more, err := r.openGroup(); !more {
			return false, err
		}
	}
	r.groupRows--
	r.rowsRead++
	r.values = 0
	r.value(r.layout.Root, 0)
	found = r.fits()
	return found, r.err
}

// openGroup moves to the next row group, after checking that nothing was left unread.
func (r *Reader) openGroup() (more bool, err error) {
	for i := range r.columns {
		if r.peek(i) != nil || r.err != nil {
			return false, cmp.Or(r.err, errColumns)
		}
	}
	if r.nextGroup == len(r.file.Groups) {
		if r.rowsRead != r.file.Rows && (!r.isInput || r.file.Rows != 0) { // some writers leave the total out
			return false, errColumns
		}
		return false, nil
	}
	group := &r.file.Groups[r.nextGroup]
	r.nextGroup++
	if group.Rows < 0 || len(group.Columns) != len(r.columns) {
		return false, errColumns
	}
	for i := range r.columns {
		pages, err := findPages(r.stored, r.leaves[i], &group.Columns[i].Chunk)
		if err != nil {
			return false, err
		}
		r.columns[i].start(pages)
	}
	r.groupRows = group.Rows
	if r.isInput {
		err = r.checkMemory()
	}
	return err == nil, err
}

func (r *Reader) checkMemory() error {
	var total int64
	for i := range r.columns {
		size, err := r.columns[i].memory()
		if err != nil {
			return err
		}
		total += size
	}
	if limit := freePageMemory + pageMemoryPerByte*r.stored.Size(); total > limit {
		return avro.PastLimit("the size of the Parquet pages of one row", int(limit))
	}
	return nil
}

func (r *Reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// peek gives a column that is at a value, or nil at its end or after a fault.
func (r *Reader) peek(column int) *columnReader {
	c := &r.columns[column]
	if c.at < c.count {
		return c
	}
	return r.turnPage(c)
}

func (r *Reader) turnPage(c *columnReader) *columnReader {
	if r.err == nil {
		r.err = c.turnPage(r.stored)
	}
	if c.at == c.count || r.err != nil {
		return nil
	}
	return c
}

// take passes a column's next levels, which must be those that the other columns imply.
func (r *Reader) take(c *columnReader, repeated, defined int) bool {
	if c == nil || c.repetition() != repeated || c.definition() != defined {
		r.fail(errColumns)
		return false
	}
	c.at++
	r.values++
	return true
}

// reaches reports whether a field's next value is defined up to a level. If not, it passes over it.
func (r *Reader) reaches(f *Field, repeated, defined int) bool {
	if c := r.peek(f.first); c != nil && c.definition() >= defined {
		return true
	}
	for column := f.first; column < f.end; column++ {
		r.take(r.peek(column), repeated, defined-1)
	}
	return false
}

func (r *Reader) value(f *Field, repeated int) {
	if f.Optional && !r.reaches(f, repeated, f.defined) {
		r.row = f.appendNull(r.row)
		return
	}
	if f.Optional && !f.hasBranches() {
		r.row = append(r.row, Present)
	}
	r.present(f, repeated)
}

func (r *Reader) present(f *Field, repeated int) {
	switch f.kind {
	case avro.Record:
		for _, member := range f.Members {
			r.value(member, repeated)
		}
	case avro.Union:
		found := 0
		for i, member := range f.Members {
			if r.reaches(member, repeated, member.defined) {
				found++
				r.row = binary.AppendVarint(r.row, int64(f.firstBranch()+i))
				r.present(member, repeated)
			}
		}
		if found != 1 {
			r.fail(errColumns)
		}
	case avro.Array, avro.Map:
		for more := r.reaches(f, repeated, f.defined+1); more; repeated = f.repeated {
			r.row = append(r.row, Present)
			for _, member := range f.Members {
				r.value(member, repeated)
			}
			next := r.peek(f.first)
			more = r.fits() && next != nil && next.repetition() == f.repeated
		}
		r.row = append(r.row, Absent)
	default:
		if c := r.peek(f.first); f.kind != avro.Null && r.take(c, repeated, f.defined) {
			r.row = c.appendNext(r.row, f)
		} else {
			r.fail(errColumns)
		}
	}
}

// fits ends the row once it is too large, or has a fault.
func (r *Reader) fits() bool {
	if r.values > maxValues {
		r.fail(errValues)
	} else if len(r.row) > convert.MaxRowSize {
		r.fail(convert.ErrRowSize)
	}
	return r.err == nil
}

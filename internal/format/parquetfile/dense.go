package parquetfile

import (
	"bytes"
	"encoding/binary"

	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// denseLeaf is a column of a schema without lists, maps or unions. Where such a
// file has no nulls, as in most sensor data, its rows need no look at the levels.
type denseLeaf struct {
	*Field
	// optionals counts the optional fields that start at this column.
	optionals int
	// end is where its value ends in the last row.
	end int
}

// denseLeaves gives nil for any other schema.
func denseLeaves(f *Field, optionals int) (leaves []denseLeaf) {
	if f.kind == avro.Null || f.kind > avro.Record || f.hasBranches() {
		return nil
	}
	if f.Optional {
		optionals++
	}
	if f.kind != avro.Record {
		return []denseLeaf{{Field: f, optionals: optionals}}
	}
	for _, member := range f.Members {
		more := denseLeaves(member, optionals)
		if more == nil {
			return nil
		}
		leaves, optionals = append(leaves, more...), 0
	}
	return leaves
}

// denseRows counts the rows that the current pages hold, if they have no nulls.
func (r *Reader) denseRows(leaves []denseLeaf, limit int) int {
	if leaves == nil {
		return 0
	}
	rows := int(min(r.groupRows, int64(limit)))
	for i := range leaves {
		rows = min(rows, r.columns[i].count-r.columns[i].at)
	}
	if rows == 0 {
		return 0
	}
	for i, leaf := range leaves {
		c := &r.columns[i]
		if len(c.definitions) > 0 && bytes.Count(c.definitions[c.at:c.at+rows], []byte{byte(leaf.defined)}) < rows {
			return 0
		}
	}
	return rows
}

// readDense appends up to that many rows, and counts those that are whole.
func (r *Reader) readDense(leaves []denseLeaf, rows int) (read int, err error) {
	whole := len(r.row)
	defer func() {
		r.row = r.row[:whole]
		r.groupRows, r.rowsRead = r.groupRows-int64(read), r.rowsRead+int64(read)
		for i := range leaves {
			r.columns[i].at += read
		}
	}()
	defer catchFault(&err)
	for r.values = 0; read < rows && whole < recordsBlockSize; whole = len(r.row) {
		row := r.row
		for i := range leaves {
			for range leaves[i].optionals {
				row = append(row, Present)
			}
			row = r.columns[i].appendNext(row, leaves[i].Field)
			leaves[i].end = len(row)
		}
		r.row = row
		if !r.fits() {
			return read, r.err
		}
		read += 1 + r.repeatRow(leaves, whole, rows-read-1)
	}
	return read, nil
}

// repeatRow appends those of the next rows that differ from the last only in their floats and doubles, and counts them.
// It copies that row, which began at start, and then fills in the numbers column by column.
func (r *Reader) repeatRow(leaves []denseLeaf, start, most int) (rows int) {
	size := len(r.row) - start
	for rows < most && (rows+1)*size < recordsBlockSize && r.repeats(rows) {
		r.row = append(r.row, r.row[start:start+size]...)
		rows++
	}
	for i := 0; i < len(leaves) && rows > 0; i++ {
		c := &r.columns[i]
		switch c.physical {
		case footer.Double:
			for n, out := 0, r.row[leaves[i].end+size-8:]; n < rows; n++ {
				binary.LittleEndian.PutUint64(out[n*size:], binary.NativeEndian.Uint64(c.values.data[8*c.position(n):]))
			}
		case footer.Float:
			for n, out := 0, r.row[leaves[i].end+size-4:]; n < rows; n++ {
				binary.LittleEndian.PutUint32(out[n*size:], binary.NativeEndian.Uint32(c.values.data[4*c.position(n):]))
			}
		}
		c.taken += rows
	}
	return rows
}

// repeats tells that a row which is that far ahead has the values of the last, but for floats and doubles.
func (r *Reader) repeats(ahead int) bool {
	for i := range r.columns {
		c := &r.columns[i]
		if c.physical != footer.Double && c.physical != footer.Float && c.position(ahead) != c.position(-1) {
			return false
		}
	}
	return true
}

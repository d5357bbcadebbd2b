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
	rows = min(most, recordsBlockSize/size)
	for i := 0; i < len(leaves) && rows > 0; i++ {
		if c := &r.columns[i]; c.physical != footer.Double && c.physical != footer.Float {
			rows = min(rows, c.repeats())
		}
	}
	for range rows {
		r.row = append(r.row, r.row[start:start+size]...)
	}
	for i := 0; i < len(leaves) && rows > 0; i++ {
		c := &r.columns[i]
		data, row, end := c.values.data, r.row, leaves[i].end+size
		switch c.physical {
		case footer.Double:
			for n := range rows {
				binary.LittleEndian.PutUint64(row[end+n*size-8:], binary.NativeEndian.Uint64(data[8*c.position(n):]))
			}
		case footer.Float:
			for n := range rows {
				binary.LittleEndian.PutUint32(row[end+n*size-4:], binary.NativeEndian.Uint32(data[4*c.position(n):]))
			}
		}
		c.taken += rows
	}
	return rows
}

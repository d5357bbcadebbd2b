package table

import (
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/parquetfile"
)

// This file turns records into rows of a table, in the form that [parquetfile.Layout] describes.

const (
	absent, present = parquetfile.Absent, parquetfile.Present
	// maxBindings bounds the schemas for which an encoder keeps its plans.
	maxBindings = 1024
)

// Row is a record, with what the tree says of it.
type Row struct {
	Schema *avro.Type
	Data   []byte
	// IDs are the project, the user and the source. One that is missing is blank.
	IDs             [3]string
	Micros          int64
	Timed, Zoneless bool
}

// Encoder makes the rows of one table. It is for one goroutine.
type Encoder struct {
	table *Table
	// lead has the position of each of the first columns, or -1.
	lead     [localTimeColumn + 1]int
	ids      [timeColumn]lastID
	bindings map[*avro.Type]*binding
	printer

	row    *Row
	schema *avro.Type // of the last row
	bound  *binding
	in     avro.Decoder
	misfit *MisfitError
	// cells say where the members of the structs under way stand in the row, in the order of their columns.
	cells   []cell
	entries convert.MapEntries
	spare   []byte
}

type cell struct{ start, end int }

// NewEncoder makes one. Several may share a table.
func (t *Table) NewEncoder() *Encoder {
	e := &Encoder{table: t, bindings: map[*avro.Type]*binding{}}
	for i, name := range leadNames {
		e.lead[i] = slices.IndexFunc(t.Members, func(c *Column) bool { return c.key == name })
	}
	return e
}

// Append adds a row to dst. The error is a [MisfitError] if the table cannot hold it.
func (e *Encoder) Append(dst []byte, row *Row) ([]byte, error) {
	if row.Schema != e.schema {
		e.useSchema(row.Schema)
	}
	if e.bound == nil {
		return dst, new(MisfitError)
	}
	e.row, e.misfit = row, nil
	e.in.Reset(row.Data)
	start := len(dst)
	dst = append(dst, make([]byte, parquetfile.RowPrefix)...)
	first := e.openStruct(&e.table.Column)
	dst = e.leadCells(dst)
	dst = e.fields(dst, e.bound, first)
	dst = e.closeStruct(dst, start+parquetfile.RowPrefix, first)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-parquetfile.RowPrefix))
	if e.misfit != nil {
		return dst[:start], e.misfit
	}
	return dst, e.in.Err()
}

func (e *Encoder) useSchema(schema *avro.Type) {
	if e.bindings[schema] == nil {
		if len(e.bindings) == maxBindings {
			clear(e.bindings)
		}
		e.bindings[schema] = e.table.bind(schema)
	}
	e.schema, e.bound = schema, e.bindings[schema]
}

func (e *Encoder) leadCells(dst []byte) []byte {
	row, shape := e.row, e.table.shape
	if row.Zoneless && !shape.HasLocalTime {
		e.misfit = &MisfitError{func() { shape.HasLocalTime = true }}
	}
	for i, at := range e.lead {
		start := len(dst)
		switch {
		case at < 0:
			continue
		case i < timeColumn:
			dst = append(dst, e.ids[i].cellOf(row.IDs[i])...)
		case row.Timed && (i == timeColumn || row.Zoneless):
			dst = binary.AppendVarint(append(dst, present), row.Micros)
		}
		e.cells[at] = cell{start, len(dst)}
	}
	return dst
}

// lastID saves encoding an ID for each row.
type lastID struct {
	id   string
	cell []byte
}

func (l *lastID) cellOf(id string) []byte {
	if id != l.id {
		l.id, l.cell = id, nil
		if id != "" {
			l.cell = convert.AppendBytes([]byte{present}, convert.ValidUTF8([]byte(id)))
		}
	}
	return l.cell
}

func (e *Encoder) openStruct(c *Column) (first int) {
	first = len(e.cells)
	e.cells = append(e.cells, make([]cell, len(c.Members))...)
	return first
}

// closeStruct puts the members that were written since start in order, and fills the gaps.
func (e *Encoder) closeStruct(dst []byte, start, first int) []byte {
	cells := e.cells[first:]
	e.cells = e.cells[:first]
	next := start
	for len(cells) > 0 && cells[0].start == next && cells[0].end > next { // mostly that is all of them
		next, cells = cells[0].end, cells[1:]
	}
	e.spare, dst = append(e.spare[:0], dst[next:]...), dst[:next]
	for _, c := range cells {
		if c.start == c.end {
			dst = append(dst, absent)
		} else {
			dst = append(dst, e.spare[c.start-next:c.end-next]...)
		}
	}
	return dst
}

// branch reads which one a union has.
func (e *Encoder) branch(b *binding) *binding {
	if b.how != asUnion {
		return b
	}
	if i := e.in.Index(len(b.parts)); i >= 0 {
		return b.parts[i]
	}
	return &binding{from: &avro.Type{Kind: avro.Null}}
}

func (e *Encoder) fields(dst []byte, record *binding, first int) []byte {
	for _, field := range record.parts {
		if field.how == asUnion {
			field = e.branch(field)
		}
		start := len(dst)
		switch field.how {
		case skipped:
			e.in.Skip(field.from)
			continue
		case inlined:
			dst = e.fields(dst, field, first)
			continue
		case asID:
			e.checkID(field)
			continue
		case asFloat:
			dst = binary.LittleEndian.AppendUint32(append(dst, present), math.Float32bits(e.in.Float()))
		case asDouble:
			dst = binary.LittleEndian.AppendUint64(append(dst, present), math.Float64bits(e.in.Double()))
		default:
			dst = e.value(append(dst, present), field)
		}
		e.cells[first+field.member] = cell{start, len(dst)}
	}
	return dst
}

// checkID keeps a field from being lost if the row's ID is taken from another.
func (e *Encoder) checkID(b *binding) {
	id := e.in.Bytes()
	if string(id) != e.row.IDs[b.member] && len(id) > 0 && utf8.Valid(id) {
		e.misfit = &MisfitError{b.slot.makeText}
	}
}

func (e *Encoder) value(dst []byte, b *binding) []byte {
	fits := true
	switch b.how {
	case asItIs, asFloat, asDouble:
		dst = append(dst, e.in.Take(b.from)...)
	case asText:
		e.spare = e.appendText(e.spare[:0], &e.in, b.from)
		dst = convert.AppendBytes(dst, e.spare)
	case asBinary:
		dst = convert.AppendBytes(dst, e.in.Fixed(b.from.Size))
	case asInt:
		v := e.in.Long()
		dst, fits = binary.AppendVarint(dst, v), v == int64(int32(v))
	case asMicros:
		var micros int64
		micros, fits = b.clock.read(&e.in)
		dst, fits = binary.AppendVarint(dst, micros), fits && (b.clock.column != "time" || micros >= 0 && micros < microsPerDay)
	case widened:
		var v float64
		v, fits = e.double(b.from)
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	case asDecimal:
		dst, fits = appendDecimal(dst, e.exact(b.from), b.scale)
	case asStruct:
		start, first := len(dst), e.openStruct(b.column)
		dst = e.closeStruct(e.fields(dst, b, first), start, first)
	case asItems:
		dst = e.items(dst, b)
	}
	if !fits {
		e.misfit = &MisfitError{b.slot.makeText}
	}
	return dst
}

// items keeps the last of the entries that have one key, as the tree's other formats do. Readers refuse a map with two.
func (e *Encoder) items(dst []byte, b *binding) []byte {
	outer := e.entries.Len()
	for count := e.in.Items(); count > 0; count = e.in.Items() {
		for range count {
			start := len(dst)
			if b.from.Kind == avro.Array {
				dst = e.item(append(dst, present), b.parts[0])
				continue
			}
			key := convert.ValidUTF8(e.in.Bytes())
			dst = e.item(convert.AppendBytes(append(dst, present), key), b.parts[0])
			e.entries.Add(key, start, len(dst))
		}
	}
	return append(e.entries.Sort(dst, outer), absent)
}

func (e *Encoder) item(dst []byte, b *binding) []byte {
	b = e.branch(b)
	if b.how == skipped {
		e.in.Skip(b.from)
		return append(dst, absent)
	}
	return e.value(append(dst, present), b)
}

// double takes any number, and reports whether it keeps its digits.
func (e *Encoder) double(t *avro.Type) (v float64, fits bool) {
	switch t.Kind {
	case avro.Float:
		return float64(e.in.Float()), true
	case avro.Int, avro.Long:
		whole := e.in.Long()
		return float64(whole), int64(float64(whole)) == whole && float64(whole) < math.MaxInt64
	}
	exact := e.exact(t)
	if exact == nil {
		return 0, false
	}
	v, _ = exact.Float64()
	again, _ := new(big.Rat).SetString(big.NewFloat(v).Text('g', -1))
	return v, again != nil && again.Cmp(exact) == 0
}

// exact takes a whole number or a decimal. It gives nil for one that is too long to be of use.
func (e *Encoder) exact(t *avro.Type) *big.Rat {
	e.spare = e.appendText(e.spare[:0], &e.in, t)
	if !shortNumber.Match(e.spare) {
		return nil
	}
	v, _ := new(big.Rat).SetString(string(e.spare))
	return v
}

var (
	shortNumber  = regexp.MustCompile(`^-?[\d.]{1,100}([eE][-+]?\d\d?)?$`)
	decimalLimit = powerOfTen(decimalDigits)
)

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// appendDecimal gives the two's complement.
func appendDecimal(dst []byte, v *big.Rat, scale int) (_ []byte, fits bool) {
	var data [decimalSize]byte
	if v != nil {
		v.Mul(v, new(big.Rat).SetInt(powerOfTen(scale)))
		fits = v.IsInt() && v.Num().CmpAbs(decimalLimit) < 0
	}
	if fits {
		new(big.Int).Mod(v.Num(), new(big.Int).Lsh(big.NewInt(1), 8*decimalSize)).FillBytes(data[:])
	}
	return append(dst, data[:]...), fits
}

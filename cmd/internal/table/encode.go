package table

import (
	"bytes"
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
	bindings map[*avro.Type]*binding
	printer

	row    *Row
	last   beginning
	in     avro.Decoder
	misfit *MisfitError
	// cells say where those members of the structs under way stand in the row that came out of turn.
	cells   []cell
	entries convert.MapEntries
	spare   []byte
}

type cell struct{ member, start, end int }

// openStruct is one under way. Its members before next are in place, up to end. Its cells are those from first on.
type openStruct struct{ next, end, first int }

// beginning is what a row mostly shares with the next: its IDs, and the key of its record if that holds no more.
type beginning struct {
	schema *avro.Type
	ids    [timeColumn]string
	// key is bytes of the record, and rest binds the fields after those. Cells are that many members of the row.
	key, cells []byte
	rest       []*binding
	members    int
}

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
	e.row, e.misfit = row, nil
	e.in.Reset(row.Data)
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	top := openStruct{end: len(dst)}
	if last := &e.last; row.Schema == last.schema && row.IDs == last.ids && bytes.HasPrefix(row.Data, last.key) {
		e.in.Fixed(len(last.key))
		dst = append(dst, last.cells...)
		top.next, top.end = last.members, len(dst)
	} else if bound := e.bindingOf(row.Schema); bound != nil {
		dst = e.begin(dst, bound, &top)
	} else {
		return dst[:start], new(MisfitError)
	}
	dst = e.times(dst, &top)
	dst = e.fields(dst, e.last.rest, &top)
	dst = e.close(dst, &top, &e.table.Column)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-parquetfile.RowPrefix))
	if e.misfit != nil {
		return dst[:start], e.misfit
	}
	return dst, e.in.Err()
}

func (e *Encoder) bindingOf(schema *avro.Type) *binding {
	if e.bindings[schema] == nil {
		if len(e.bindings) == maxBindings {
			clear(e.bindings)
		}
		e.bindings[schema] = e.table.bind(schema)
	}
	return e.bindings[schema]
}

// begin takes the beginning of a row, and keeps it for the next if it is in place.
func (e *Encoder) begin(dst []byte, record *binding, top *openStruct) []byte {
	first := len(dst)
	for i, id := range e.row.IDs {
		start := len(dst)
		switch {
		case e.lead[i] < 0:
			continue
		case id == "":
			dst = append(dst, absent)
		default:
			dst = convert.AppendBytes(append(dst, present), convert.ValidUTF8([]byte(id)))
		}
		e.place(top, e.lead[i], start, len(dst))
	}
	rest := record.parts
	for ; len(rest) > 0 && !rest[0].hasColumns(); rest = rest[1:] {
		e.fields(nil, rest[:1], top)
	}
	last := &e.last
	*last = beginning{e.row.Schema, e.row.IDs, append(last.key[:0], e.in.Passed()...), append(last.cells[:0], dst[first:]...), rest, top.next}
	if len(e.cells) > 0 || e.misfit != nil || e.in.Err() != nil {
		last.schema = nil
	}
	return dst
}

func (e *Encoder) times(dst []byte, top *openStruct) []byte {
	row, shape := e.row, e.table.shape
	if row.Zoneless && !shape.HasLocalTime {
		e.misfit = &MisfitError{func() { shape.HasLocalTime = true }}
	}
	for i := timeColumn; i <= localTimeColumn; i++ {
		if e.lead[i] >= 0 && row.Timed && (i == timeColumn || row.Zoneless) {
			start := len(dst)
			dst = binary.AppendVarint(append(dst, present), row.Micros)
			e.place(top, e.lead[i], start, len(dst))
		}
	}
	return dst
}

// place notes a member that was just written.
func (e *Encoder) place(in *openStruct, member, start, end int) {
	if member == in.next && start == in.end { // as nearly all are
		in.next, in.end = member+1, end
	} else {
		e.cells = append(e.cells, cell{member, start, end})
	}
}

// close puts the members of a struct in order, and fills the gaps.
func (e *Encoder) close(dst []byte, s *openStruct, of *Column) []byte {
	if s.next == len(of.Members) {
		return dst
	}
	cells := e.cells[s.first:]
	e.cells = e.cells[:s.first]
	slices.SortFunc(cells, func(a, b cell) int { return a.member - b.member })
	e.spare, dst = append(e.spare[:0], dst[s.end:]...), dst[:s.end]
	for member := s.next; member < len(of.Members); member++ {
		if len(cells) > 0 && cells[0].member == member {
			dst, cells = append(dst, e.spare[cells[0].start-s.end:cells[0].end-s.end]...), cells[1:]
		} else {
			dst = append(dst, absent)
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

func (e *Encoder) fields(dst []byte, fields []*binding, in *openStruct) []byte {
	for _, field := range fields {
		if field.how == asUnion {
			field = e.branch(field)
		}
		start := len(dst)
		switch field.how {
		case skipped:
			e.in.Skip(field.from)
			continue
		case inlined:
			dst = e.fields(dst, field.parts, in)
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
		e.place(in, field.member, start, len(dst))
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
		inner := openStruct{end: len(dst), first: len(e.cells)}
		dst = e.close(e.fields(dst, b.parts, &inner), &inner, b.column)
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

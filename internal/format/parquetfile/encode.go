package parquetfile

import (
	"encoding/binary"
	"strconv"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// NewEncoder prepares for the records of one schema. It refuses a codec that NewWriter would.
func NewEncoder(schema *avro.Type, exclude []string, codec string) (*Encoder, error) {
	if _, err := codecNamed(codec); err != nil {
		return nil, err
	}
	root := convert.Planner{}.CompileRoot(schema, exclude)
	typed, err := planLayout(root, false)
	return &Encoder{root: root, typed: typed, json: convert.Converter{Notation: convert.JSONText}}, err
}

// Encoder turns records into rows, as [Layout] describes them.
type Encoder struct {
	root *convert.Plan
	// A record with a value outside its type's range takes the raw layout, and so a file of
	// its own kind. The value is kept, and cannot stop other programs from reading the rest.
	typed, raw *Layout

	in      *avro.Decoder
	end     int // the length of dst that the row must stay within
	values  int // in all columns
	misfit  bool
	entries convert.MapEntries
	spare   []byte
	json    convert.Converter
}

func (e *Encoder) Encode(dst []byte, record *avro.Decoder) ([]byte, *Layout) {
	before := *record
	row := e.row(dst, record, e.typed)
	if !e.misfit || record.Err() != nil {
		return row, e.typed
	}
	if e.raw == nil {
		var err error
		e.raw, err = planLayout(e.root, true)
		if err != nil {
			record.Fail(err)
			return dst, nil
		}
	}
	*record = before
	return e.row(dst, record, e.raw), e.raw
}

func (e *Encoder) row(dst []byte, record *avro.Decoder, layout *Layout) []byte {
	start := len(dst)
	e.in, e.end, e.values, e.misfit = record, start+convert.MaxRowSize, 0, false
	dst = e.value(append(dst, make([]byte, RowPrefix)...), layout.Root)
	e.fits(dst)
	setRowLength(dst[start:])
	return dst
}

// fits ends the record once its row is too large.
func (e *Encoder) fits(dst []byte) bool {
	if len(dst) > e.end {
		e.in.Fail(convert.ErrRowSize)
	} else if e.values > maxValues {
		e.in.Fail(errValues)
	}
	return e.in.Err() == nil
}

func (e *Encoder) value(dst []byte, f *Field) []byte {
	var taken unionBranch
	if f.branches != nil {
		branch := e.in.Index(len(f.branches))
		if branch < 0 {
			return dst
		}
		taken = f.branches[branch]
	}
	switch {
	case taken.null || f.kind == avro.Null:
		e.values += f.end - f.first
		return f.appendNull(dst)
	case f.kind == avro.Union:
		chosen := f.Members[taken.member]
		e.values += f.end - f.first - (chosen.end - chosen.first)
		dst, f = binary.AppendVarint(dst, int64(f.firstBranch()+taken.member)), chosen
	case f.Optional:
		dst = append(dst, Present)
	}
	switch f.kind {
	case avro.Record:
		return e.record(dst, f)
	case avro.Array:
		return e.array(dst, f)
	case avro.Map:
		return e.sortedMap(dst, f)
	}
	e.values++
	return e.leaf(dst, f)
}

func (e *Encoder) leaf(dst []byte, f *Field) []byte {
	var data []byte
	t := f.source.Type
	if f.Type == "json" {
		e.spare = e.json.Value(e.spare[:0], e.in, f.source, e.end-len(dst))
		return convert.AppendBytes(dst, e.spare)
	}
	switch t.Kind {
	case avro.Boolean:
		return convert.AppendBoolean(dst, e.in.Boolean())
	case avro.Int, avro.Long:
		v := e.in.Long()
		e.misfit = e.misfit || v < f.min || v > f.max
		return binary.AppendVarint(dst, v)
	case avro.Float:
		return append(dst, e.in.Fixed(4)...)
	case avro.Double:
		return append(dst, e.in.Fixed(8)...)
	case avro.String:
		data = convert.ValidUTF8(e.in.Bytes())
	case avro.Bytes:
		data = e.in.Bytes()
	case avro.Fixed:
		data = e.in.Fixed(t.Size)
	case avro.Enum:
		e.spare = append(e.spare[:0], e.in.Symbol(t)...)
		data = e.spare
	}
	e.misfit = e.misfit || f.Precision > 0 && !fitsDecimal(data, f.Precision)
	if f.kind == avro.Fixed {
		return append(dst, data...)
	}
	return convert.AppendBytes(dst, data)
}

// fitsDecimal reports whether a two's complement integer has no more than that many digits.
func fitsDecimal(data []byte, precision int) bool {
	if len(data) == 0 || len(data) > decimalSize(precision) {
		return false
	}
	v := convert.Unscaled(data)
	return len(v.Abs(v).Text(10)) <= precision
}

func (e *Encoder) record(dst []byte, f *Field) []byte {
	fields, members := f.source.Fields, f.Members
	e.in.Enter(len(fields))
	for i := 0; i < len(fields) && e.fits(dst); i++ {
		if fields[i].Excluded {
			e.in.Skip(fields[i].Type)
		} else {
			dst, members = e.value(dst, members[0]), members[1:]
		}
	}
	e.in.Leave()
	return dst
}

func (e *Encoder) array(dst []byte, f *Field) []byte {
	start, index := len(dst), 0
	for count := e.in.Items(); count > 0; count = e.in.Items() {
		for end := index + count; index < end && e.fits(dst); index++ {
			if f.source.Special != nil && f.source.Member(strconv.Itoa(index)).Excluded {
				e.in.Skip(f.source.Elem.Type)
			} else {
				dst = e.value(append(dst, Present), f.Members[0])
			}
		}
	}
	return e.endItems(dst, start, f)
}

func (e *Encoder) endItems(dst []byte, start int, f *Field) []byte {
	if len(dst) == start {
		e.values += f.end - f.first
	}
	return append(dst, Absent)
}

// sortedMap orders entries by key, and keeps the last of those with one key, as JSON does.
func (e *Encoder) sortedMap(dst []byte, f *Field) []byte {
	start, outer := len(dst), e.entries.Len()
	for count := e.in.Items(); count > 0; count = e.in.Items() {
		for ; count > 0 && e.fits(dst); count-- {
			key, entryStart := convert.ValidUTF8(e.in.Bytes()), len(dst)
			if f.source.Member(string(key)).Excluded {
				e.in.Skip(f.source.Elem.Type)
				continue
			}
			e.values++
			dst = e.value(convert.AppendBytes(append(dst, Present), key), f.Members[1])
			e.entries.Add(key, entryStart, len(dst))
		}
	}
	return e.endItems(e.entries.Sort(dst, outer), start, f)
}

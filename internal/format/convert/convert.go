// Package convert compiles a schema and its exclusions into a plan, and follows that from Avro bytes to CSV, JSON or Avro.
// It does no I/O.
package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/decimal"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/formula"
)

// MaxRowSize bounds a row in any format.
const MaxRowSize = 64 << 20

// EmptyText is a cell of CSV that is not null. A null alone is written so too, since readers would drop a blank line.
const EmptyText = `""`

// ErrRowSize refuses a record for [MaxRowSize].
var ErrRowSize = avro.PastLimit("the text of a record", MaxRowSize)

// Notation is what a converter prints for each value.
type Notation uint8

const (
	CSVCells Notation = iota
	CSVNames          // the value's dotted path, which makes the header
	JSONText
)

// Converter follows a plan from Avro bytes straight to a line of text. Every value is
// printed with a comma after it, and whatever ends a list overwrites the last comma.
type Converter struct {
	Root           *Plan
	Notation       Notation
	EscapeFormulas bool
	// Readable prints dates, times and decimals as people write them.
	Readable bool

	in  *avro.Decoder
	end int // the length of dst that the row must stay within
	// trace records the choices in a record that decide its columns.
	trace   []byte
	path    []byte // kept only for CSVNames
	entries MapEntries
	spare   []byte
	// key is the first field of the last record, which tends to repeat for hundreds of records.
	key struct{ avro, text, trace []byte }
}

// Line appends the text of a record, and a line feed.
func (c *Converter) Line(dst []byte, record *avro.Decoder) []byte {
	start := len(dst)
	c.in, c.end, c.trace = record, start+MaxRowSize, c.trace[:0]
	dst = c.record(dst, c.Root, true)
	switch len(dst) - start {
	case 0:
		return append(dst, '\n')
	case len(","):
		return append(dst[:start], EmptyText+"\n"...)
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// Trace is equal for records that have the same columns. It is that of the last line.
func (c *Converter) Trace() []byte { return c.trace }

// Value appends the text of one value, which may take up room bytes.
func (c *Converter) Value(dst []byte, in *avro.Decoder, p *Plan, room int) []byte {
	c.in, c.end, c.trace = in, len(dst)+room, c.trace[:0]
	return bytes.TrimSuffix(c.value(dst, p), []byte{','})
}

func (c *Converter) value(dst []byte, p *Plan) []byte {
	if p.Excluded {
		c.in.Skip(p.Type)
		return dst
	}
	if p.Kind == avro.Union {
		branch := c.in.Index(len(p.Branches))
		if branch < 0 {
			return dst
		}
		if p.shapes {
			c.trace = binary.AppendUvarint(c.trace, uint64(branch))
		}
		p = p.Branches[branch]
	}
	if p.logical && c.Notation != JSONText && c.skipEmptyObject(p.Type) {
		return dst
	}
	if c.Notation == CSVNames && p.Kind < avro.Record {
		c.in.Skip(p.Type)
		return append(c.text(dst, c.path[1:]), ',')
	}
	if p.logical {
		if printed, ok := c.logical(dst, p.Type); ok {
			return append(printed, ',')
		}
	}
	switch p.Kind {
	case avro.Record:
		return c.record(dst, p, false)
	case avro.Array:
		return c.array(dst, p)
	case avro.Map:
		return c.sortedMap(dst, p)
	case avro.Null:
		if c.Notation == JSONText {
			dst = append(dst, "null"...)
		}
	case avro.Boolean:
		dst = strconv.AppendBool(dst, c.in.Boolean())
	case avro.Int, avro.Long:
		dst = strconv.AppendInt(dst, c.in.Long(), 10)
	case avro.Float:
		if v := c.in.Float(); v-v == 0 {
			dst = decimal.AppendFloat32(dst, v)
		} else {
			dst = c.notFinite(dst, float64(v))
		}
	case avro.Double:
		if v := c.in.Double(); math.Abs(v) <= math.MaxFloat64 {
			dst = decimal.AppendFloat64(dst, v)
		} else {
			dst = c.notFinite(dst, v)
		}
	case avro.String:
		dst = c.text(dst, c.in.Bytes())
	case avro.Bytes:
		dst = c.base64(dst, p, c.in.Bytes())
	case avro.Fixed:
		dst = c.base64(dst, p, c.in.Fixed(p.Type.Size))
	case avro.Enum:
		c.spare = append(c.spare[:0], c.in.Symbol(p.Type)...)
		dst = c.text(dst, c.spare)
	}
	return append(dst, ',')
}

func (c *Converter) text(dst, text []byte) []byte {
	if c.Notation == JSONText {
		return appendJSONString(dst, text, c.end)
	}
	if c.EscapeFormulas {
		text = formula.Escape(text)
	}
	return AppendCSVCell(dst, text)
}

func (c *Converter) notFinite(dst []byte, v float64) []byte {
	if c.Notation == JSONText {
		return append(decimal.AppendFloat64(append(dst, '"'), v), '"')
	}
	return decimal.AppendFloat64(dst, v)
}

func (c *Converter) base64(dst []byte, p *Plan, data []byte) []byte {
	if p.IsPadded {
		data = Unpadded(data)
	}
	if c.Notation == JSONText {
		c.spare = base64.StdEncoding.AppendEncode(c.spare[:0], data)
		return c.text(dst, c.spare)
	}
	c.spare = base64.RawStdEncoding.AppendEncode(c.spare[:0], data)
	return AppendCSVCell(dst, c.spare) // it may start with "+", and is no formula
}

// fits ends the record once its text is too long.
func (c *Converter) fits(dst []byte) bool {
	if len(dst) > c.end {
		c.in.Fail(ErrRowSize)
	}
	return c.in.Err() == nil
}

func (c *Converter) open(dst []byte, bracket byte) []byte {
	if c.Notation == JSONText {
		return append(dst, bracket)
	}
	return dst
}

func (c *Converter) close(dst []byte, bracket byte) []byte {
	if c.Notation != JSONText {
		return dst
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket, ',')
}

func (c *Converter) record(dst []byte, p *Plan, top bool) []byte {
	dst = c.open(dst, '{')
	if !c.in.Enter(len(p.Fields)) {
		return dst
	}
	for i := 0; i < len(p.Fields); i++ {
		if p.Fields[i].size > 0 && c.Notation == CSVCells {
			dst, i = c.numbers(dst, p.Fields, i)
			if !c.fits(dst) || i == len(p.Fields) {
				break
			}
		}
		field := &p.Fields[i]
		if c.Notation == JSONText && !field.Excluded {
			dst = append(dst, field.label...)
		}
		switch {
		case c.Notation == CSVNames:
			dst = c.named(dst, field.Plan, field.Name)
		case top && i == 0 && len(p.Fields) > 1:
			dst = c.repeating(dst, field.Plan)
		default:
			dst = c.value(dst, field.Plan)
		}
		if len(dst) > c.end {
			c.in.Fail(ErrRowSize)
			break
		}
	}
	c.in.Leave()
	return c.close(dst, '}')
}

// numbers is the short way to CSV for the floats and doubles from one field on. It gives the first field that it leaves.
func (c *Converter) numbers(dst []byte, fields []FieldPlan, next int) ([]byte, int) {
	data, at := c.in.Rest(), 0
	for ; next < len(fields); next++ {
		p := fields[next].Plan
		end := at + p.size
		if p.size == 0 || end > len(data) || p.Kind == avro.Union && data[at] != SecondBranch {
			break
		}
		if p.size < 8 {
			dst = decimal.AppendFloat32(dst, math.Float32frombits(binary.LittleEndian.Uint32(data[end-4:end])))
		} else {
			dst = decimal.AppendFloat64(dst, math.Float64frombits(binary.LittleEndian.Uint64(data[end-8:end])))
		}
		dst, at = append(dst, ','), end
	}
	c.in.Fixed(at)
	return dst, next
}

func (c *Converter) named(dst []byte, p *Plan, name string) []byte {
	parent := len(c.path)
	c.path = append(append(c.path, '.'), name...)
	if len(c.path) > MaxRowSize {
		c.in.Fail(ErrRowSize)
	}
	dst = c.value(dst, p)
	c.path = c.path[:parent]
	return dst
}

// repeating prints the first field, reusing the last record's text if the bytes are the same.
func (c *Converter) repeating(dst []byte, p *Plan) []byte {
	before := c.in.Rest()
	if len(c.key.avro) > 0 && bytes.HasPrefix(before, c.key.avro) {
		c.in.Fixed(len(c.key.avro))
		c.trace = append(c.trace, c.key.trace...)
		return append(dst, c.key.text...)
	}
	start := len(dst)
	dst = c.value(dst, p)
	if c.fits(dst) {
		c.key.avro = append(c.key.avro[:0], before[:len(before)-len(c.in.Rest())]...)
		c.key.text = append(c.key.text[:0], dst[start:]...)
		c.key.trace = append(c.key.trace[:0], c.trace...)
	}
	return dst
}

func (c *Converter) array(dst []byte, p *Plan) []byte {
	dst = c.open(dst, '[')
	for index := 0; ; {
		count := c.in.Items()
		c.trace = binary.AppendUvarint(c.trace, uint64(count))
		if count == 0 {
			return c.close(dst, ']')
		}
		for end := index + count; index < end && c.fits(dst); index++ {
			if c.Notation == CSVNames || p.Special != nil {
				name := strconv.Itoa(index)
				dst = c.named(dst, p.Member(name), name)
			} else {
				dst = c.value(dst, p.Elem)
			}
		}
	}
}

// sortedMap prints entries as they come, then puts their text in order of key.
func (c *Converter) sortedMap(dst []byte, p *Plan) []byte {
	dst = c.open(dst, '{')
	outer := c.entries.Len()
	for count := c.in.Items(); count > 0; count = c.in.Items() {
		for ; count > 0 && c.fits(dst); count-- {
			key, start := ValidUTF8(c.in.Bytes()), len(dst)
			c.trace = append(binary.AppendUvarint(c.trace, uint64(len(key))+1), key...)
			member := p.Member(string(key))
			if c.Notation == JSONText && !member.Excluded {
				dst = append(c.text(dst, key), ':')
			}
			if c.Notation == CSVNames {
				dst = c.named(dst, member, string(key))
			} else {
				dst = c.value(dst, member)
			}
			c.entries.Add(key, start, len(dst))
		}
	}
	c.trace = append(c.trace, 0)
	return c.close(c.entries.Sort(dst, outer), '}')
}

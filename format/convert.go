package format

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/decimal"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/formula"
)

const maxRowSize = 64 << 20

var errRowSize = fmt.Errorf("the text of a record is %w of %d", avro.ErrLimit, maxRowSize)

// notation is what a converter prints for each value.
type notation uint8

const (
	csvCells notation = iota
	csvNames          // the value's dotted path, which makes the header
	jsonText
)

// converter follows a plan from Avro bytes straight to a line of text. Every value is
// printed with a comma after it, and whatever ends a list overwrites the last comma.
type converter struct {
	root           *plan
	notation       notation
	escapeFormulas bool

	in  *avro.Decoder
	end int // the length of dst that the row must stay within
	// trace records the choices in a record that decide its columns.
	trace   []byte
	path    []byte // kept only for csvNames
	entries []mapEntry
	spare   []byte
	// key is the first field of the last record, which tends to repeat for hundreds of records.
	key struct{ avro, text, trace []byte }
}

func (c *converter) line(dst []byte, record *avro.Decoder) []byte {
	start := len(dst)
	c.in, c.end, c.trace = record, start+maxRowSize, c.trace[:0]
	dst = c.record(dst, c.root, true)
	if len(dst) == start {
		return append(dst, '\n')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (c *converter) value(dst []byte, p *plan) []byte {
	if p.excluded {
		c.in.Skip(p.source)
		return dst
	}
	if p.kind == avro.Union {
		branch := c.in.Index(len(p.branches))
		if branch < 0 {
			return dst
		}
		if p.shapes {
			c.trace = binary.AppendUvarint(c.trace, uint64(branch))
		}
		p = p.branches[branch]
	}
	if c.notation == csvNames && p.kind < avro.Record {
		c.in.Skip(p.source)
		return append(c.text(dst, c.path[1:]), ',')
	}
	switch p.kind {
	case avro.Record:
		return c.record(dst, p, false)
	case avro.Array:
		return c.array(dst, p)
	case avro.Map:
		return c.sortedMap(dst, p)
	case avro.Null:
		if c.notation == jsonText {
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
		dst = c.base64(dst, c.in.Bytes())
	case avro.Fixed:
		dst = c.base64(dst, c.in.Fixed(p.source.Size))
	case avro.Enum:
		if i := c.in.Index(len(p.source.Symbols)); i >= 0 {
			c.spare = append(c.spare[:0], p.source.Symbols[i]...)
			dst = c.text(dst, c.spare)
		}
	}
	return append(dst, ',')
}

func (c *converter) text(dst, text []byte) []byte {
	if c.notation == jsonText {
		return appendJSONString(dst, text, c.end)
	}
	if c.escapeFormulas {
		text = formula.Neutralise(text)
	}
	return appendCSVCell(dst, text)
}

func (c *converter) notFinite(dst []byte, v float64) []byte {
	if c.notation == jsonText {
		return append(decimal.AppendFloat64(append(dst, '"'), v), '"')
	}
	return decimal.AppendFloat64(dst, v)
}

func (c *converter) base64(dst, data []byte) []byte {
	encoding := base64.RawStdEncoding
	if c.notation == jsonText {
		encoding = base64.StdEncoding
	}
	c.spare = encoding.AppendEncode(c.spare[:0], data)
	return c.text(dst, c.spare)
}

// fits ends the record once its text is too long.
func (c *converter) fits(dst []byte) bool {
	if len(dst) > c.end {
		c.in.Fail(errRowSize)
	}
	return c.in.Err() == nil
}

func (c *converter) open(dst []byte, bracket byte) []byte {
	if c.notation == jsonText {
		return append(dst, bracket)
	}
	return dst
}

func (c *converter) close(dst []byte, bracket byte) []byte {
	if c.notation != jsonText {
		return dst
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket, ',')
}

func (c *converter) record(dst []byte, p *plan, top bool) []byte {
	dst = c.open(dst, '{')
	if !c.in.Enter(len(p.fields)) {
		return dst
	}
	for i := range p.fields {
		field := &p.fields[i]
		if c.notation == jsonText && !field.excluded {
			dst = append(dst, field.label...)
		}
		switch {
		case c.notation == csvNames:
			dst = c.named(dst, field.plan, field.name)
		case top && i == 0 && len(p.fields) > 1:
			dst = c.repeating(dst, field.plan)
		default:
			dst = c.value(dst, field.plan)
		}
		if len(dst) > c.end {
			c.in.Fail(errRowSize)
			break
		}
	}
	c.in.Leave()
	return c.close(dst, '}')
}

func (c *converter) named(dst []byte, p *plan, name string) []byte {
	parent := len(c.path)
	c.path = append(append(c.path, '.'), name...)
	if len(c.path) > maxRowSize {
		c.in.Fail(errRowSize)
	}
	dst = c.value(dst, p)
	c.path = c.path[:parent]
	return dst
}

// repeating prints the first field, reusing the last record's text if the bytes are the same.
func (c *converter) repeating(dst []byte, p *plan) []byte {
	before := c.in.Rest()
	if len(c.key.avro) > 0 && bytes.HasPrefix(before, c.key.avro) {
		c.in.Fixed(len(c.key.avro))
		c.trace = append(c.trace, c.key.trace...)
		return append(dst, c.key.text...)
	}
	start := len(dst)
	if dst = c.value(dst, p); c.fits(dst) {
		c.key.avro = append(c.key.avro[:0], before[:len(before)-len(c.in.Rest())]...)
		c.key.text = append(c.key.text[:0], dst[start:]...)
		c.key.trace = append(c.key.trace[:0], c.trace...)
	}
	return dst
}

func (c *converter) array(dst []byte, p *plan) []byte {
	dst = c.open(dst, '[')
	for index := 0; ; {
		count := c.in.Items()
		if c.trace = binary.AppendUvarint(c.trace, uint64(count)); count == 0 {
			return c.close(dst, ']')
		}
		for end := index + count; index < end && c.fits(dst); index++ {
			if c.notation == csvNames || p.special != nil {
				name := strconv.Itoa(index)
				dst = c.named(dst, p.member(name), name)
			} else {
				dst = c.value(dst, p.elem)
			}
		}
	}
}

func (p *plan) member(name string) *plan {
	if special, ok := p.special[name]; ok {
		return special
	}
	return p.elem
}

// mapEntry is where the text of one entry stands in the row.
type mapEntry struct {
	key        []byte
	start, end int
}

// sortedMap prints entries as they come, then puts their text in order of key.
func (c *converter) sortedMap(dst []byte, p *plan) []byte {
	dst = c.open(dst, '{')
	start, outer, sorted := len(dst), len(c.entries), true
	for count := c.in.Items(); count > 0; count = c.in.Items() {
		for ; count > 0 && c.fits(dst); count-- {
			entry := mapEntry{key: validUTF8(c.in.Bytes()), start: len(dst)}
			c.trace = append(binary.AppendUvarint(c.trace, uint64(len(entry.key))+1), entry.key...)
			member := p.member(string(entry.key))
			if c.notation == jsonText && !member.excluded {
				dst = append(c.text(dst, entry.key), ':')
			}
			if c.notation == csvNames {
				dst = c.named(dst, member, string(entry.key))
			} else {
				dst = c.value(dst, member)
			}
			entry.end = len(dst)
			sorted = sorted && (len(c.entries) == outer || bytes.Compare(c.entries[len(c.entries)-1].key, entry.key) < 0)
			c.entries = append(c.entries, entry)
		}
	}
	c.trace = append(c.trace, 0)
	if entries := c.entries[outer:]; !sorted && c.in.Err() == nil {
		slices.SortStableFunc(entries, func(a, b mapEntry) int { return bytes.Compare(a.key, b.key) })
		c.spare, dst = append(c.spare[:0], dst[start:]...), dst[:start]
		for i, entry := range entries {
			// Of entries with one key the last counts, as in any map.
			if i+1 == len(entries) || !bytes.Equal(entry.key, entries[i+1].key) {
				dst = append(dst, c.spare[entry.start-start:entry.end-start]...)
			}
		}
	}
	c.entries = c.entries[:outer]
	return c.close(dst, '}')
}

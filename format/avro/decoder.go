package avro

import (
	"encoding/binary"
	"errors"
	"math"
)

var (
	errShort  = errors.New("a value runs past the end of its block")
	errIndex  = errors.New("a union or enum index is out of range")
	errDepth  = PastLimit("the nesting of a value", maxValueDepth)
	errValues = PastLimit("the number of values in a record", maxRecordValues)
)

// Decoder reads Avro values from memory. After the first fault every method
// returns zero, so a caller checks [Decoder.Err] once a record.
type Decoder struct {
	data        []byte
	at          int
	start       int // of this record
	err         error
	depth       int
	values      int // in this record
	blockValues int // in the records before it
}

// Reset starts on the records in data.
func (d *Decoder) Reset(data []byte) { *d = Decoder{data: data} }

// StartRecord renews the limits that hold for each record.
func (d *Decoder) StartRecord() {
	limit := min(freeBlockValues+valuesPerByte*len(d.data), maxBlockValues)
	d.blockValues += d.values
	if d.blockValues > limit {
		d.Fail(PastLimit("the number of values in a block", limit))
	}
	d.start, d.values, d.depth = d.at, 0, 0
}

// Passed gives the bytes that were read of this record.
func (d *Decoder) Passed() []byte { return d.data[d.start:d.at] }

// EndBlock is due after the last record. It gives the first fault, and bytes that are left are one.
func (d *Decoder) EndBlock() error {
	if d.at < len(d.data) {
		d.Fail(errors.New("a block has more bytes than its records"))
	}
	return d.err
}

// Rest gives the bytes not yet read.
func (d *Decoder) Rest() []byte { return d.data[d.at:] }

// Err gives the first fault.
func (d *Decoder) Err() error { return d.err }

// Fail ends decoding with err, unless it has failed before.
func (d *Decoder) Fail(err error) {
	if d.err == nil {
		d.err, d.at = err, len(d.data)
	}
}

// Long reads an int or a long.
func (d *Decoder) Long() int64 {
	if d.at < len(d.data) {
		if b := d.data[d.at]; b < 0x80 {
			d.at++
			return int64(b>>1) ^ -int64(b&1)
		}
	}
	v, n := binary.Varint(d.Rest())
	if n <= 0 {
		d.Fail(errShort)
		return 0
	}
	d.at += n
	return v
}

// Boolean reads a boolean.
func (d *Decoder) Boolean() bool {
	b := d.Fixed(1)
	return len(b) == 1 && b[0] != 0
}

// Float reads a float.
func (d *Decoder) Float() float32 {
	if b := d.Fixed(4); len(b) == 4 {
		return math.Float32frombits(binary.LittleEndian.Uint32(b))
	}
	return 0
}

// Double reads a double.
func (d *Decoder) Double() float64 {
	if b := d.Fixed(8); len(b) == 8 {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Bytes reads bytes or a string. The result points into the block.
func (d *Decoder) Bytes() []byte {
	if rest := d.Rest(); len(rest) > 0 && rest[0]&0x81 == 0 { // a length of one byte
		d.at++
		return d.Fixed(int(rest[0] >> 1))
	}
	return d.Fixed(int(d.Long()))
}

// Fixed reads size bytes. The result points into the block.
func (d *Decoder) Fixed(size int) []byte {
	if uint(size) > uint(len(d.data)-d.at) {
		d.Fail(errShort)
		return nil
	}
	d.at += size
	return d.data[d.at-size : d.at]
}

// Index reads which of count union branches or enum symbols follows, or gives -1 after a fault.
func (d *Decoder) Index(count int) int {
	index := d.Long()
	if uint64(index) >= uint64(count) || d.err != nil {
		d.Fail(errIndex)
		return -1
	}
	return int(index)
}

// Symbol reads a value of an enum.
func (d *Decoder) Symbol(enum *Type) string {
	if i := d.Index(len(enum.Symbols)); i >= 0 {
		return enum.Symbols[i]
	}
	return ""
}

// Items reads how many array items or map entries follow before the next call. Zero is the end.
func (d *Decoder) Items() int {
	count := d.Long()
	if count < 0 {
		count = -count
		d.Long() // their size in bytes
	}
	if !d.count(int(min(uint64(count), maxRecordValues+1))) {
		return 0
	}
	return int(count)
}

// Enter starts a record with that many fields, and reports whether to read them.
// Entering every record bounds the work that a recursive or all-null schema can cause.
func (d *Decoder) Enter(fields int) bool {
	d.depth++
	return d.count(fields)
}

// Leave ends the record that [Decoder.Enter] started.
func (d *Decoder) Leave() { d.depth-- }

func (d *Decoder) count(values int) bool {
	d.values += values
	if d.depth > maxValueDepth {
		d.Fail(errDepth)
	} else if d.values > maxRecordValues {
		d.Fail(errValues)
	}
	return d.err == nil
}

// Take passes over a value of type t, and gives its bytes, which point into the block.
func (d *Decoder) Take(t *Type) []byte {
	start := d.at
	d.Skip(t)
	return d.data[start:d.at]
}

// Skip passes over a value of type t.
func (d *Decoder) Skip(t *Type) {
	switch t.Kind {
	case Null:
	case Boolean:
		d.Fixed(1)
	case Int, Long, Enum:
		d.Long()
	case Float:
		d.Fixed(4)
	case Double:
		d.Fixed(8)
	case Bytes, String:
		d.Bytes()
	case Fixed:
		d.Fixed(t.Size)
	case Union:
		if i := d.Index(len(t.Branches)); i >= 0 {
			d.Skip(t.Branches[i])
		}
	case Record:
		if d.Enter(len(t.Fields)) {
			for i := range t.Fields {
				d.Skip(t.Fields[i].Type)
			}
		}
		d.Leave()
	case Array, Map:
		for n := d.Items(); n > 0; n = d.Items() {
			for range n {
				if t.Kind == Map {
					d.Bytes()
				}
				d.Skip(t.Elem)
			}
		}
	}
}

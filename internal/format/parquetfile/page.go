package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// This file reads pages. The library's reader lacks some forms that Java writes, and believes every size that a page claims.

const (
	maxPageHeaderSize = 16 << 10
	maxPageSize       = 64 << 20
	maxPageValues     = 1 << 24
)

var (
	errPageSize = fmt.Errorf("a Parquet page is %w of %d bytes or %d values", avro.ErrLimit, maxPageSize, maxPageValues)
	errPage     = errors.New("a Parquet page does not hold what its header says")
)

// leaf is how one column is stored.
type leaf struct {
	physical footer.Type
	// size is that of a value, or of its offset if their lengths differ.
	size              int
	repeated, defined int // the highest levels
}

var physicalTypes = map[footer.Type]struct {
	name    string // in fieldTypes
	size    int    // as in a leaf
	decoder parquet.Type
}{
	footer.Boolean:           {"boolean", 1, parquet.BooleanType},
	footer.Int32:             {"int", 4, parquet.Int32Type},
	footer.Int64:             {"long", 8, parquet.Int64Type},
	footer.Int96:             {"", 12, parquet.Int96Type},
	footer.Float:             {"float", 4, parquet.FloatType},
	footer.Double:            {"double", 8, parquet.DoubleType},
	footer.ByteArray:         {"bytes", 4, parquet.ByteArrayType},
	footer.FixedLenByteArray: {name: "fixed"},
}

// chunk is one column of one row group.
type chunk struct {
	leaf
	codec footer.CompressionCodec
	// pages are those that are yet to be read.
	pages []page
}

type page struct {
	footer.PageHeader
	at int64 // where its content starts
}

func (p *page) values() int {
	return int(max(p.DataPageHeader.V.NumValues, p.DataPageHeaderV2.V.NumValues, p.DictionaryPageHeader.V.NumValues))
}

// findPages compares page headers, which no checksum covers, with the footer.
func findPages(stored sizedReaderAt, column leaf, meta *chunkMetadata) (chunk, error) {
	c, at := chunk{leaf: column, codec: meta.Codec}, meta.DataPageOffset
	if meta.DictionaryPageOffset != 0 {
		at = meta.DictionaryPageOffset
	}
	end := at + meta.CompressedSize
	buffer := make([]byte, min(max(0, end-at), maxPageHeaderSize))
	for at < end && meta.Values > 0 {
		data := buffer[:min(end-at, maxPageHeaderSize)]
		if _, err := stored.ReadAt(data, at); err != nil {
			return c, err
		}
		var p page
		size, err := decodeThrift(data, &p.PageHeader)
		if err != nil {
			return c, fmt.Errorf("a Parquet page header is damaged: %w", err)
		}
		p.at = at + int64(size)
		at = p.at + int64(p.CompressedPageSize)
		if min(p.CompressedPageSize, p.UncompressedPageSize) < 0 || at > min(end, stored.Size()) ||
			int64(p.values()) > meta.Values || int64(p.UncompressedPageSize) > meta.UncompressedSize {
			return c, errors.New("a Parquet page is larger than its column")
		}
		c.pages = append(c.pages, p)
	}
	return c, nil
}

// memory is the most that reading the chunk holds at once: its dictionary and one page, decoded.
func (c *chunk) memory() (int64, error) {
	var dictionary, largest int64
	for i := range c.pages {
		p := &c.pages[i]
		if max(p.CompressedPageSize, p.UncompressedPageSize) > maxPageSize || p.values() > maxPageValues {
			return 0, errPageSize
		}
		perValue := min(c.repeated, 1) + min(c.defined, 1) + c.size
		if isIndexed(p.DataPageHeader.V.Encoding) || isIndexed(p.DataPageHeaderV2.V.Encoding) {
			perValue += 4 - c.size
		}
		size := int64(p.UncompressedPageSize) + int64(p.values())*int64(perValue)
		if p.Type == footer.DictionaryPage {
			dictionary = max(dictionary, size)
		} else {
			largest = max(largest, size)
		}
	}
	return dictionary + largest, nil
}

const plainDictionary = footer.PlainDictionary //nolint:staticcheck // Java still writes it

func isIndexed(e footer.Encoding) bool {
	return e == plainDictionary || e == footer.RLEDictionary
}

// readPage decodes the next page, and counts its values, nulls included. A dictionary counts none.
func (c *chunk) readPage(stored io.ReaderAt, into *decodedPage) (count int, err error) {
	p := &c.pages[0]
	c.pages = c.pages[1:]
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.stored = slices.Grow(in.stored[:0], int(p.CompressedPageSize))[:p.CompressedPageSize]
	if _, err := io.ReadFull(io.NewSectionReader(stored, p.at, int64(len(in.stored))), in.stored); err != nil {
		return 0, err
	}
	if p.CRC != 0 && uint32(p.CRC) != crc32.ChecksumIEEE(in.stored) {
		return 0, errors.New("the checksum of a Parquet page is wrong")
	}
	switch {
	case p.Type == footer.DictionaryPage && p.DictionaryPageHeader.Valid:
		return 0, c.readDictionary(in, p, into)
	case p.Type == footer.DataPage && p.DataPageHeader.Valid:
		err = c.readVersion1(in, p, into)
	case p.Type == footer.DataPageV2 && p.DataPageHeaderV2.Valid:
		err = c.readVersion2(in, p, into)
	default:
		err = errPage
	}
	if err != nil {
		return 0, err
	}
	return p.values(), nil
}

func (c *chunk) readDictionary(in *inflater, p *page, into *decodedPage) error {
	data, err := in.inflate(c.codec, in.stored, int(p.UncompressedPageSize))
	if err != nil {
		return err
	}
	return c.decode(&into.dictionary, data, footer.Plain)
}

// readVersion1 reads a page that is compressed as a whole, and has a length before each kind of levels.
func (c *chunk) readVersion1(in *inflater, p *page, into *decodedPage) error {
	header := &p.DataPageHeader.V
	data, err := in.inflate(c.codec, in.stored, int(p.UncompressedPageSize))
	if err != nil {
		return err
	}
	if c.repeated > 0 && header.RepetitionLevelEncoding != footer.RLE || c.defined > 0 && header.DefinitionLevelEncoding != footer.RLE {
		return errors.New("the levels of a Parquet page are not in run-length encoding")
	}
	var repetitions, definitions []byte
	if c.repeated > 0 {
		repetitions, data = cutSized(data)
	}
	if c.defined > 0 {
		definitions, data = cutSized(data)
	}
	return c.decodePage(into, p.values(), repetitions, definitions, data, header.Encoding)
}

func cutSized(data []byte) (first, rest []byte) {
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end:len(data)], data[end:]
}

// readVersion2 reads a page whose levels are not compressed.
func (c *chunk) readVersion2(in *inflater, p *page, into *decodedPage) error {
	header, data := &p.DataPageHeaderV2.V, slices.Clip(in.stored)
	repetitions, data := data[:header.RepetitionLevelsByteLength], data[header.RepetitionLevelsByteLength:]
	definitions, data := data[:header.DefinitionLevelsByteLength], data[header.DefinitionLevelsByteLength:]
	codec := c.codec
	if header.IsCompressed.Valid && !header.IsCompressed.V {
		codec = footer.Uncompressed
	}
	data, err := in.inflate(codec, data, int(p.UncompressedPageSize)-len(repetitions)-len(definitions))
	if err != nil {
		return err
	}
	return c.decodePage(into, p.values(), repetitions, definitions, data, header.Encoding)
}

func (c *chunk) decodePage(into *decodedPage, count int, repetitions, definitions, data []byte, encoding footer.Encoding) (err error) {
	into.repetitions, err = decodeLevels(into.repetitions, repetitions, c.repeated, count)
	if err != nil {
		return err
	}
	into.definitions, err = decodeLevels(into.definitions, definitions, c.defined, count)
	into.own = pageValues{into.own.data[:0], into.own.offsets[:0]}
	into.indexes, into.usesDictionary = into.indexes[:0], false
	switch {
	case err != nil, c.defined > 0 && bytes.IndexByte(into.definitions, byte(c.defined)) < 0: // nulls alone need no bytes
		return err
	case claimsMore(data, encoding, count):
		return errPage
	case isIndexed(encoding):
		into.indexes, err = parquet.RLEDictionary.DecodeInt32(into.indexes, data)
		into.usesDictionary = len(into.indexes) > 0
		return err
	case c.physical == footer.ByteArray && encoding == footer.Plain:
		into.takePlain(data)
		return nil
	}
	return c.decode(&into.own, data, encoding)
}

func decodeLevels(dst, data []byte, highest, count int) ([]byte, error) {
	if highest == 0 {
		return dst[:0], nil
	}
	runs := rle.Encoding{BitWidth: bits.Len(uint(highest))}
	if runsExceed(data, runs.BitWidth, count) {
		return dst[:0], errPage
	}
	dst, err := runs.DecodeLevels(dst[:0], data)
	if err == nil && len(dst) < count {
		err = errPage
	}
	return dst[:min(count, len(dst))], err
}

// claimsMore tells values that say that they are more than their page has, for which the library would make room.
func claimsMore(data []byte, encoding footer.Encoding, count int) bool {
	switch encoding {
	case plainDictionary, footer.RLEDictionary:
		return len(data) > 0 && runsExceed(data[1:], int(data[0]), count)
	case footer.RLE:
		return len(data) > 4 && runsExceed(data[4:], 1, count)
	case footer.DeltaBinaryPacked, footer.DeltaLengthByteArray, footer.DeltaByteArray:
		var total uint64 // follows the size of a block, and the number of its parts
		for range 3 {
			var size int
			total, size = binary.Uvarint(data)
			data = data[max(size, 0):]
		}
		return total > uint64(count)
	}
	return false
}

// runsExceed allows for the padding with which writers end their last run.
func runsExceed(data []byte, bitWidth, count int) bool {
	const maxPadding = 1 << 12
	for room := uint64(count + maxPadding); len(data) > 0; {
		header, size := binary.Uvarint(data)
		values, length := min(header>>1, room+1), uint64(bitWidth+7)/8
		if header&1 == 1 { // groups of eight, packed
			values, length = 8*values, values*uint64(bitWidth)
		}
		if size <= 0 || values > room {
			return true
		}
		room, data = room-values, data[min(uint64(size)+length, uint64(len(data))):]
	}
	return false
}

func (c *chunk) decode(into *pageValues, data []byte, encoding footer.Encoding) error {
	t := physicalTypes[c.physical].decoder
	if c.physical == footer.FixedLenByteArray {
		t = parquet.FixedLenByteArrayType(c.size)
	}
	values, err := t.Decode(t.NewValues(slices.Grow(into.data[:0], len(data)), into.offsets[:0]), data, parquet.LookupEncoding(encoding))
	into.data, into.offsets = values.Data()
	return err
}

// takePlain keeps a run of equal byte arrays once, as IDs come.
func (p *decodedPage) takePlain(data []byte) {
	indexes := p.indexes
	p.own.offsets = append(p.own.offsets, 0)
	for index := int32(0); len(data) > 0; index++ {
		value, rest := cutSized(data)
		p.own.data = append(p.own.data, value...)
		p.own.offsets = append(p.own.offsets, uint32(len(p.own.data)))
		for stored := data[:len(data)-len(rest)]; bytes.HasPrefix(data, stored); data = data[len(stored):] {
			indexes = append(indexes, index)
		}
	}
	p.indexes = indexes
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// handmade is a file of one row group, whose columns are optional longs that all have the same one page.
type handmade struct {
	rows, columns int
	codec         footer.CompressionCodec
	header        footer.PageHeader
	content       []byte
	labels        []label
}

// A footer of its own types, since those of the library cannot leave a value out.
type (
	handmadeFooter struct {
		Schema []footer.SchemaElement `thrift:"2,required"`
		Rows   int64                  `thrift:"3,required"`
		Groups []handmadeGroup        `thrift:"4,required"`
		Labels []label                `thrift:"5,optional"`
	}
	handmadeGroup struct {
		Columns []handmadeColumn `thrift:"1,required"`
		Rows    int64            `thrift:"3,required"`
	}
	handmadeColumn struct {
		Chunk handmadeChunk `thrift:"3,required"`
	}
	handmadeChunk struct {
		Codec            footer.CompressionCodec `thrift:"4,required"`
		Values           int64                   `thrift:"5,required"`
		UncompressedSize int64                   `thrift:"6,required"`
		CompressedSize   int64                   `thrift:"7,required"`
		Labels           []label                 `thrift:"8,optional"`
		DataPageOffset   int64                   `thrift:"9,required"`
	}
)

func (h handmade) bytes(t *testing.T) []byte {
	t.Helper()
	marshal := func(v any) []byte {
		data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	h.header.CompressedPageSize = int32(len(h.content))
	page, rows, columns := append(marshal(&h.header), h.content...), int64(h.rows), max(h.columns, 1)
	schema, group := []footer.SchemaElement{{Name: "row", NumChildren: thrift.New(int32(columns))}}, handmadeGroup{Rows: rows}
	for i := range columns {
		schema = append(schema, footer.SchemaElement{Name: fmt.Sprint("n", i), Type: thrift.New(footer.Int64), RepetitionType: thrift.New(footer.Optional)})
		group.Columns = append(group.Columns, handmadeColumn{handmadeChunk{h.codec, rows, int64(h.header.UncompressedPageSize) + 99, int64(len(page)), h.labels, 4}})
	}
	end := marshal(&handmadeFooter{schema, rows, []handmadeGroup{group}, h.labels})
	return slices.Concat([]byte("PAR1"), page, end, binary.LittleEndian.AppendUint32(nil, uint32(len(end))), []byte("PAR1"))
}

// threeLongs is a page of 7, 8 and 9, which a function compresses.
func threeLongs(codec footer.CompressionCodec, compressed func(plain []byte) []byte) handmade {
	plain, _ := binary.Append([]byte{2, 0, 0, 0, 3 << 1, 1}, binary.LittleEndian, []int64{7, 8, 9})
	header := footer.PageHeader{
		Type: footer.DataPage, UncompressedPageSize: int32(len(plain)),
		DataPageHeader: thrift.New(footer.DataPageHeader{NumValues: 3, DefinitionLevelEncoding: footer.RLE, RepetitionLevelEncoding: footer.RLE}),
	}
	return handmade{rows: 3, codec: codec, header: header, content: compressed(plain)}
}

const threeLines = `{"n0":7} {"n0":8} {"n0":9} `

func with(codec compress.Codec) func([]byte) []byte {
	return func(plain []byte) []byte {
		data, _ := codec.Encode(nil, plain)
		return data
	}
}

// linesOf gives a file's records as JSON, up to its first fault.
func linesOf(file []byte) (lines string, _ error) {
	records, err := OpenRecords(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	schema, _ := avro.ParseSchema([]byte(records.Schema))
	printer := convert.Converter{Root: convert.Planner{}.CompileRoot(schema, nil), Notation: convert.JSONText}
	for {
		count, data, err := records.Next(nil)
		if err == io.EOF {
			return strings.ReplaceAll(lines, "\n", " "), nil
		} else if err != nil {
			return lines, err
		}
		var d avro.Decoder
		d.Reset(data)
		for range count {
			lines += string(printer.Line(nil, &d))
		}
	}
}

func TestFilesAsOtherWritersMakeThemAreWhole(t *testing.T) {
	sized := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
	}
	frame := func(parts ...[]byte) []byte {
		data := binary.BigEndian.AppendUint32(nil, uint32(len(slices.Concat(parts...))))
		for _, part := range parts {
			data = append(data, sized(with(&parquet.Lz4Raw)(part))...)
		}
		return data
	}
	labelled := threeLongs(footer.Uncompressed, slices.Clone)
	labelled.labels = []label{{"unit", "steps"}, {Key: "without a value"}}
	for name, file := range map[string]handmade{
		"Hadoop's LZ4":           threeLongs(footer.Lz4, func(p []byte) []byte { return frame(p) }),
		"in several frames":      threeLongs(footer.Lz4, func(p []byte) []byte { return append(frame(p[:9]), frame(p[9:20], p[20:])...) }),
		"LZ4 without its frames": threeLongs(footer.Lz4, with(&parquet.Lz4Raw)),
		"labels on a column":     labelled,
	} {
		if got, err := linesOf(file.bytes(t)); got != threeLines || err != nil {
			t.Errorf("%s gives %s, %v", name, got, err)
		}
	}
}

func onlyNulls(rows int, levels ...byte) handmade {
	header := footer.PageHeader{
		Type: footer.DataPageV2, UncompressedPageSize: int32(len(levels)),
		DataPageHeaderV2: thrift.New(footer.DataPageHeaderV2{NumValues: int32(rows), NumNulls: int32(rows), NumRows: int32(rows), DefinitionLevelsByteLength: int32(len(levels))}),
	}
	return handmade{rows: rows, codec: footer.Snappy, header: header, content: levels}
}

func TestAPageOfOnlyNullsNeedsNoValues(t *testing.T) {
	if got, err := linesOf(onlyNulls(2, 2<<1, 0).bytes(t)); got != `{"n0":null} {"n0":null} ` || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNoPageTakesMoreThanItsHeaderSays(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		if got, err := linesOf(threeLongs(codec.CompressionCodec(), with(codec)).bytes(t)); got != threeLines || err != nil {
			t.Errorf("%v gives %s, %v", codec, got, err)
		}
		for name, damaged := range map[string]func([]byte) []byte{
			"longer":    func(plain []byte) []byte { return with(codec)(append(plain, make([]byte, 1<<16)...)) },
			"shorter":   func(plain []byte) []byte { return with(codec)(plain[:len(plain)-8]) },
			"cut short": func(plain []byte) []byte { return with(codec)(plain)[:9] },
		} {
			if got, err := linesOf(threeLongs(codec.CompressionCodec(), damaged).bytes(t)); err == nil {
				t.Errorf("a page of %v that is %s gives %s", codec, name, got)
			}
		}
	}
	longRun := append(binary.AppendUvarint(nil, 1<<31), 0)
	if _, err := linesOf(onlyNulls(2, longRun...).bytes(t)); !errors.Is(err, errPage) {
		t.Errorf("a run of a billion levels gives %v", err)
	}
}

func TestThePagesOfOneRowAreBoundedTogether(t *testing.T) {
	file := threeLongs(footer.Zstd, with(&parquet.Zstd))
	file.header.UncompressedPageSize, file.columns = 60<<20, 20
	if _, err := linesOf(file.bytes(t)); !errors.Is(err, avro.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestEveryEncodingGivesTheSameRows(t *testing.T) {
	type row struct {
		Plain  int32   `parquet:"plain,plain"`
		Delta  int64   `parquet:"delta,delta"`
		Split  float64 `parquet:"split,split"`
		Yes    bool    `parquet:"yes"`
		Text   string  `parquet:"text,delta"`
		Length string  `parquet:"length"`
		Word   *string `parquet:"word,dict"`
		List   []int64 `parquet:"list,list"`
		Pair   [2]byte `parquet:"pair,dict"`
	}
	var rows []row
	var want strings.Builder
	for n := range 700 {
		text := fmt.Sprint("text ", n)
		rows = append(rows, row{int32(n), int64(-n), 0.5, n%3 == 0, text, text, new("a"), []int64{1, int64(n)}, [2]byte{'a', 'b'}})
		fmt.Fprintf(&want, `{"plain":%d,"delta":%d,"split":0.5,"yes":%t,"text":%[4]q,"length":%[4]q,"word":"a","list":[1,%[1]d],"pair":"YWI="} `, n, -n, n%3 == 0, text)
	}
	for version := 1; version <= 2; version++ {
		var file bytes.Buffer
		err := parquet.Write(&file, rows, parquet.DataPageVersion(version), parquet.Compression(&parquet.Zstd), parquet.PageBufferSize(500), parquet.MaxRowsPerRowGroup(300))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := linesOf(file.Bytes()); got != want.String() || err != nil {
			t.Errorf("version %d gives %.300s, %v", version, got, err)
		}
	}
}

func TestRowsThatDifferOnlyInTheirNumbersKeepEveryValue(t *testing.T) {
	type row struct {
		User   string  `parquet:"user,plain"`
		X      float32 `parquet:"x,optional"`
		Device string  `parquet:"device,dict"`
		Time   float64 `parquet:"time,dict"`
		Level  int64   `parquet:"level,dict"`
	}
	var rows []row
	var want strings.Builder
	for n := range 5000 {
		r := row{strings.Repeat("u", n/300%3), float32(n) + 0.5, fmt.Sprint("d", n/170), float64(n%97) + 0.25, int64(n / 450 * 40)}
		x := fmt.Sprint(r.X)
		if n%1100 == 7 {
			r.X, x = 0, "null"
		}
		rows = append(rows, r)
		fmt.Fprintf(&want, `{"user":%q,"x":%s,"device":%q,"time":%v,"level":%d} `, r.User, x, r.Device, r.Time, r.Level)
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.PageBufferSize(3000), parquet.MaxRowsPerRowGroup(2000)); err != nil {
		t.Fatal(err)
	}
	if got, err := linesOf(file.Bytes()); got != want.String() || err != nil {
		t.Errorf("got %.300s, %v", got, err)
	}
}

func TestATimeThatOnlyConnectMarksStaysATime(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"n0","type":["null",{"type":"long","connect.name":"io.debezium.time.NanoTimestamp"}]}]}`
	ofASink := threeLongs(footer.Uncompressed, slices.Clone)
	ofASink.labels = []label{{avroSchemaKey, schema}}

	parsed, _ := avro.ParseSchema([]byte(schema))
	encoder, _ := NewEncoder(parsed, nil, "")
	var d avro.Decoder
	d.Reset([]byte{2, 14})
	row, layout := encoder.Encode(nil, &d)
	var ours bytes.Buffer
	writer, _ := NewWriter(&ours, layout, "")
	if err := errors.Join(writer.Write(row, layout), writer.Close()); err != nil {
		t.Fatal(err)
	}
	for _, file := range [][]byte{ofASink.bytes(t), ours.Bytes()} {
		records, err := OpenRecords(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		read, _ := avro.ParseSchema([]byte(records.Schema))
		if got := read.Fields[0].Type.Branches[1].Meaning(); got != "local-timestamp-nanos" {
			t.Errorf("%s means %q", records.Schema, got)
		}
	}
}

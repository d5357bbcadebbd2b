package format_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
)

// readLines gives the rows of a file, as far as its first fault.
func readLines(f format.Format, content io.Reader) (layout format.Layout, rows []string, err error) {
	reader, err := f.NewReader(content)
	if err != nil {
		return nil, nil, err
	}
	for {
		row, err := reader.Next()
		if err == io.EOF {
			return reader.Layout(), rows, nil
		} else if err != nil {
			return reader.Layout(), rows, err
		}
		rows = append(rows, string(row))
	}
}

func mustReadLines(t rapid.TB, f format.Format, content string) (format.Layout, []string) {
	t.Helper()
	layout, rows, err := readLines(f, iotest.OneByteReader(strings.NewReader(content)))
	if err != nil {
		t.Fatalf("%q: %v", content, err)
	}
	return layout, rows
}

func spellCells(layout format.Layout, row string) (cells []string) {
	for _, cell := range layout.Cells(nil, []byte(row)) {
		cells = append(cells, cell.Name+"="+string(cell.Text))
	}
	return cells
}

func TestFilesAreReadAsPeopleAndTheOriginalLeftThem(t *testing.T) {
	csv, json := format.CSV{}, format.JSON{}
	for _, c := range []struct {
		format.Format
		content, want string
	}{
		{csv, "a,b\n", "[]"},
		{csv, "\uFEFFa,b\r\n1,2\r\n3,4", "[[a=1 b=2] [a=3 b=4]]"},
		{csv, "\"a\",\"b,c\"\n\"1\n\"\"2\"\"\",\n", "[[a=1\n\"2\" b,c=]]"},
		{csv, "a,b\n\n1,2\r\n\r\n\n3,4\n\n", "[[a=1 b=2] [a=3 b=4]]"},
		{csv, "a\n\n\\\n", "[[a=] [a=\\]]"},
		{csv, "a,b\n1,2,3\n1\n", "[[a=1 b=2 2=3] [a=1]]"},
		{json, "", "[]"},
		{json, `{"a":1}{"a":"}\"\\"}` + "\n\n" + `{"a":3}`, `[[a=1] [a=}"\] [a=3]]`},
		{json, "\uFEFF{ \"a\": [ 1, {\"b\": \"\\u00e9\"} ],\r\n \"c\": null }\r\n", "[[a.0=1 a.1.b=é c=]]"},
	} {
		layout, rows := mustReadLines(t, c.Format, c.content)
		got := [][]string{}
		for _, row := range rows {
			got = append(got, spellCells(layout, row))
			if !strings.HasSuffix(row, "\n") {
				t.Errorf("%q: the row %q is left open", c.content, row)
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%q: got %q, want %q", c.content, fmt.Sprint(got), c.want)
		}
	}
}

func TestCorruptContentIsAFault(t *testing.T) {
	for f, contents := range map[format.Format][]string{
		format.CSV{}:  {"", "a,b\n1,2\n3", "a,b\n1,\"2\n"},
		format.JSON{}: {`{"a":1`, `{"a":"}`, "{}\n[1]\n", "{}\n\x00\x00"},
	} {
		for _, content := range contents {
			if _, rows, err := readLines(f, strings.NewReader(content)); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%q: got %q, %v", content, rows, err)
			}
		}
	}
}

func TestAFailedReadGivesItsErrorAndNoHalfRow(t *testing.T) {
	for f, content := range map[format.Format]string{format.CSV{}: "a,b\n1,22\n1,22\n", format.JSON{}: "{\"a\":22}\n{\"a\":22}\n"} {
		_, whole := mustReadLines(t, f, content)
		for size := range len(content) + 1 {
			// This is how a cut gzip file ends.
			_, rows, err := readLines(f, io.MultiReader(strings.NewReader(content[:size]), iotest.ErrReader(io.ErrUnexpectedEOF)))
			if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(rows, whole[:len(rows)]) {
				t.Errorf("after %q: got %q, %v", content[:size], rows, err)
			}
		}
	}
}

func TestRowsGoIntoAnyHeaderWithTheSameColumns(t *testing.T) {
	f, schema := format.CSV{}, recordType("R", "a", "string", "b", "int")
	row, layout := encodeLine(t, lineEncoder(t, f, schema), avrotest.Encode(schema, object{"a": "x,\n\"", "b": 1})[0])
	for header, want := range map[string]string{
		"a,b\n": "\"x,\n\"\"\",1\n", "b,a\n": "1,\"x,\n\"\"\"\n", "\uFEFF\"b\",\"a\"\r\n": "1,\"x,\n\"\"\"\n",
		"a\n": "", "a,b,c\n": "", "a,b,b\n": "", "A,b\n": "", "ab\n": "", "a\xffb\n": "",
	} {
		existing, _ := mustReadLines(t, f, header)
		var added strings.Builder
		if existing.Signature() == layout.Signature() {
			if err := f.Continue(&added, existing).Write(bytes.Repeat(row, 2), layout); err != nil {
				t.Fatal(err)
			}
		}
		if added.String() != want+want {
			t.Errorf("under %q: got %q, want %q twice", header, added.String(), want)
		}
	}
}

// checkReadsBack holds what reconciling rests on: a row that was written is found again.
func checkReadsBack(t rapid.TB, f format.Format, row []byte, layout format.Layout) {
	t.Helper()
	var content bytes.Buffer
	w, err := f.NewWriter(&content, layout)
	if err != nil {
		t.Fatal(err)
	}
	twice := bytes.Repeat(row, 2)
	if first, rest := layout.Split(twice); !bytes.Equal(first, row) || !bytes.Equal(rest, row) {
		t.Fatalf("%q is split into %q and %q", twice, first, rest)
	}
	if err := errors.Join(w.Write(twice, layout), w.Close()); err != nil {
		t.Fatal(err)
	}
	read, rows, err := readLines(f, &content)
	if err != nil || !slices.Equal(rows, []string{string(row), string(row)}) {
		t.Fatalf("%q comes back as %q, %v", twice, rows, err)
	}
	keyer := format.NewKeyer(format.Deduplication{}, nil)
	if read.Signature() != layout.Signature() || keyer.Key(read, row) != keyer.Key(layout, row) {
		t.Fatalf("the cells %q come back as %q", spellCells(layout, string(row)), spellCells(read, string(row)))
	}
}

func TestWhatIsWrittenIsFoundAgain(t *testing.T) {
	avrotest.Check(t, func(t *rapid.T) {
		schema := avrotest.Schemas().Draw(t, "schema")
		for _, record := range rapid.SliceOfN(avrotest.Records(schema), 1, 10).Draw(t, "records") {
			var names [2][]string
			for i, f := range lineFormats {
				row, layout := encodeLine(t, lineEncoder(t, f, schema), record)
				checkReadsBack(t, f, row, layout)
				for _, cell := range layout.Cells(nil, row) {
					if cell.Kind != format.Empty {
						names[i] = append(names[i], cell.Name)
					}
				}
			}
			if !slices.Equal(names[0], names[1]) {
				t.Fatalf("CSV has the cells %q, and JSON %q", names[0], names[1])
			}
		}
	})
}

func FuzzConverter(f *testing.F) {
	for seed := range 30 {
		schema := avrotest.Schemas().Example(seed)
		f.Add(schema, avrotest.Records(schema).Example(seed), "k.0")
	}
	f.Add(recordType("R", "", "int"), []byte{2}, "")
	f.Add(recordType("R", `\uFEFFa`, "int", "a", "int"), []byte{2, 4}, "")
	f.Fuzz(func(t *testing.T, schemaText string, record []byte, exclude string) {
		schema, err := avro.ParseSchema([]byte(schemaText))
		if err != nil {
			return
		}
		var skipped avro.Decoder
		skipped.Reset(record)
		skipped.Skip(schema)
		for _, f := range lineFormats {
			var d avro.Decoder
			d.Reset(record)
			row, layout := lineEncoder(t, f, schemaText, exclude).Encode(nil, &d)
			if d.Err() != nil {
				continue
			}
			if skipped.Err() != nil || len(d.Rest()) != len(skipped.Rest()) {
				t.Fatalf("converting leaves %d bytes, and skipping %d, %v", len(d.Rest()), len(skipped.Rest()), skipped.Err())
			}
			checkReadsBack(t, f, row, layout)
			if columns := layout.Columns(); columns != nil && len(columns) != len(layout.Cells(nil, row)) {
				t.Fatalf("the row %q does not fit the columns %q", row, columns)
			}
		}
	})
}

// FuzzReadingRows holds that rewriting a file, as deduplication does, changes no row of it.
func FuzzReadingRows(f *testing.F) {
	f.Add("\uFEFFa,\"b\"\r\n1.0E3,\"x\n\"\"y\"\n2,")
	f.Add(`{"a":[1,{"b":"\u00e9\"}"}],"c":null}{"a":{}}` + "\n")
	schema, _ := avro.ParseSchema([]byte(recordType("R", "a", "double", "b", `["float","string"]`)))
	f.Fuzz(func(t *testing.T, content string) {
		for _, f := range lineFormats {
			layout, rows, err := readLines(f, strings.NewReader(content))
			if err != nil {
				continue
			}
			var rewritten strings.Builder
			w, _ := f.NewWriter(&rewritten, layout)
			keyer := format.NewKeyer(format.Deduplication{Enable: true, DistinctFields: []string{"a"}}, nil)
			for _, row := range rows {
				keyer.Key(layout, []byte(row))
				keyer.Respelled(layout, []byte(row), schema)
				_ = w.Write([]byte(row), layout)
			}
			if again, rowsAgain := mustReadLines(t, f, rewritten.String()); !slices.Equal(rows, rowsAgain) || again.Signature() != layout.Signature() {
				t.Fatalf("the rows %q come back as %q", rows, rowsAgain)
			}
		}
	})
}

package format_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
)

func parquetSample(t parquetT) (file []byte, rows parquetRows) {
	encoder := parquetEncoder(t, format.Parquet{}, parquetRecord(`{"name":"id","type":"string"},
		{"name":"tags","type":{"type":"map","values":["null","boolean","long"]}},{"name":"next","type":["null","R"]}`))
	rows = parquetEncode(t, encoder, []byte("\x02a\x00\x00"), []byte("\x02b\x04\x02k\x02\x01\x02l\x04\x54\x00\x02\x02c\x00\x00"))
	return parquetWrite(t, format.Parquet{}, rows), rows
}

func TestParquetCutShortIsAnError(t *testing.T) {
	file, _ := parquetSample(t)
	for size := range file {
		if _, err := parquetRead(file[:size]); err == nil || errors.Is(err, io.EOF) {
			t.Fatalf("%d of %d bytes gave %v", size, len(file), err)
		}
	}
}

func TestParquetDamageNeverChangesOrDropsARowUnnoticed(t *testing.T) {
	file, want := parquetSample(t)
	for at := range file {
		for _, flip := range []byte{0x01, 0x02, 0x10, 0xf0} {
			damaged := bytes.Clone(file)
			damaged[at] ^= flip
			got, err := parquetRead(damaged)
			if errors.Is(err, io.EOF) {
				t.Errorf("byte %d ^ %#x passes for the end: %v", at, flip, err)
			}
			// Without its mark a file is another program's: it proves nothing, and is never rewritten.
			if err != nil || len(got.rows) == 0 && got.layout.Signature() != want.layout.Signature() {
				continue
			}
			if !slices.Equal(got.cells(), want.cells()) {
				t.Errorf("byte %d ^ %#x gives %v", at, flip, got.cells())
			}
		}
	}
}

func TestParquetOfAnotherProgramIsLeftAlone(t *testing.T) {
	_, ours := parquetSample(t)
	for name, options := range map[string][]parquet.WriterOption{
		"plain":                 nil,
		"with a copy of a mark": {parquet.KeyValueMetadata("radar.layout.v1", ours.layout.Signature())},
	} {
		var file bytes.Buffer
		if err := parquet.Write(&file, []struct{ ID string }{{"a"}}, options...); err != nil {
			t.Fatal(err)
		}
		read, err := parquetRead(file.Bytes())
		if err != nil || len(read.rows) > 0 || read.layout.Signature() == ours.layout.Signature() {
			t.Fatalf("%s: read %v, %v", name, read, err)
		}
		if _, err := (format.Parquet{}).NewWriter(io.Discard, read.layout); err == nil {
			t.Errorf("%s: it can be rewritten without its rows", name)
		}
	}
}

// FuzzParquetReader checks that whatever reads without an error can be rewritten without a change.
func FuzzParquetReader(f *testing.F) {
	file, _ := parquetSample(f)
	f.Add(file)
	f.Add(parquetRoundTrip(f, parquetOf(`["null","float",{"type":"array","items":{"type":"fixed","name":"F","size":1}}]`), nil,
		[]byte{0}, []byte{2, 0, 0, 0, 0}, []byte{4, 4, 7, 8, 0}))
	f.Fuzz(func(t *testing.T, file []byte) {
		read, err := parquetRead(file)
		if err != nil || len(read.rows) == 0 {
			return
		}
		again, err := parquetRead(parquetWrite(t, format.Parquet{}, read))
		if err != nil || !slices.Equal(again.cells(), read.cells()) {
			t.Errorf("%v became %v, %v", read.cells(), again.cells(), err)
		}
	})
}

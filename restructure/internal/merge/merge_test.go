package merge

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const hour = "p/u/t/19700101_0000.csv"

// bench is a merger on an empty tree.
type bench struct {
	*testing.T
	*Merger
	root string
	// parsed counts the rows that were read back.
	parsed atomic.Int64
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type countingCSV struct {
	format.CSV
	rows *atomic.Int64
}

type countingReader struct {
	format.Reader
	rows *atomic.Int64
}

func (f countingCSV) NewReader(content io.Reader) (format.Reader, error) {
	reader, err := f.CSV.NewReader(content)
	return countingReader{reader, f.rows}, err
}

func (r countingReader) Next() ([]byte, error) {
	r.rows.Add(1)
	return r.Reader.Next()
}

func newBench(t *testing.T, compression compress.Compression, deduplication format.Deduplication) *bench {
	b := &bench{T: t, root: t.TempDir()}
	shape := tree.Shape{Encoding: tree.Encoding{Format: countingCSV{rows: &b.parsed}, Compression: compression}, Deduplication: deduplication}
	var err error
	shape.Template, err = route.New(route.Options{Extension: shape.Extension()})
	b.must(err)
	in := target.Local(b.root, target.LocalOptions{})
	journal := journal.New("t", journal.Options{Target: in, Converts: true})
	b.Merger = New(Options{Target: in, Journal: journal, Topic: "t", Shape: shape, ShapeID: "today", Workers: NewWorkers(2, 1, t.TempDir()), Timed: func(string, time.Time) {}})
	return b
}

// parts makes a row for each number, which is also its second.
func (b *bench) parts(numbers ...int) []*rows.Part {
	parsed, err := avro.ParseSchema([]byte(avrotest.NumberedSchema))
	b.must(err)
	encoder, err := b.Format.NewEncoder(parsed, nil)
	b.must(err)
	store := &rows.Store{Space: &rows.Space{Memory: 1 << 20}}
	router, schema := b.Template.NewRouter("t", parsed), rows.NewSchema(avrotest.NumberedSchema, parsed)
	var sorter rows.Sorter
	sorter.Start(store)
	for _, n := range numbers {
		record := avrotest.Encode(avrotest.NumberedSchema, avrotest.Numbered("p", "u", float64(n), n))[0]
		var decoder avro.Decoder
		decoder.Reset(record)
		chunk, layout := encoder.Encode(sorter.Chunk(), &decoder)
		place, err := router.Route(b.Context(), record)
		b.must(err)
		b.must(sorter.Add(chunk, place, layout, schema, router))
	}
	b.must(sorter.End())
	return store.Parts
}

// add commits new rows, and checks the entry against the file.
func (b *bench) add(numbers ...int) *Written {
	b.Helper()
	var result Result
	b.must(b.Journal.Update(b.Context(), func(ctx context.Context, change *journal.Change) (err error) {
		result, err = b.Write(ctx, change, Work{Parts: b.parts(numbers...)})
		return err
	}))
	written := result.Written[0]
	stored, err := os.ReadFile(filepath.Join(b.root, written.Entry.Name))
	b.must(err)
	if hash, _ := tree.Hash(strings.NewReader(string(stored))); hash != written.Entry.Hash || int64(len(stored)) != written.Entry.Size {
		b.Errorf("the file has %d bytes with the hash %s, and the entry %+v", len(stored), hash, written.Entry)
	}
	return written
}

func TestAnEntryFollowsItsOutputThroughAppends(t *testing.T) {
	for _, compression := range tree.Compressions() {
		b := newBench(t, compression, format.Deduplication{})
		b.add(5, 6)
		entry := b.add(2).Entry
		if entry.Rows != 3 || entry.Times != (catalog.Times{First: 2000, Last: 6000, Timed: true}) || entry.Shape != "today" || len(entry.Foreign) > 0 ||
			b.Journal.Catalog.WriterSchemas()[entry.Schemas[0]] != avrotest.NumberedSchema {
			t.Errorf("got %+v", entry)
		}
	}
}

func TestOldRowsAreParsedOnlyIfNewOnesCanRepeatThem(t *testing.T) {
	b := newBench(t, compress.Gzip(), format.Deduplication{Enable: true})
	b.add(10, 11)
	b.add(12, 13, 12)
	b.add(3)
	if parsed := b.parsed.Load(); parsed != 0 {
		t.Errorf("%d rows were parsed", parsed)
	}
	if written := b.add(13, 14); written.Removed != 1 || written.Entry.Rows != 6 {
		t.Errorf("got %+v", written)
	}

	b = newBench(t, compress.Gzip(), format.Deduplication{Enable: true, DistinctFields: []string{"key.sourceId"}})
	b.add(1)
	if written := b.add(2); written.Removed != 1 {
		t.Errorf("without the time in the key, got %+v", written)
	}
}

func TestAForeignRowIsTakenForOneNewRowOnly(t *testing.T) {
	b := newBench(t, compress.None(), format.Deduplication{})
	b.add(1)
	file, err := os.OpenFile(filepath.Join(b.root, hour), os.O_APPEND|os.O_WRONLY, 0)
	b.must(err)
	_, err = file.WriteString("p,u,phone,2.0,2\np,u,phone,3.0,3\n")
	b.must(cmp.Or(err, file.Close()))

	first := b.add(1, 2) // of which the first equals a row of ours
	if first.Surprise != Changed || first.Added != 1 || !slices.Equal(first.Entry.Foreign, []catalog.RowRange{{2, 3}}) {
		t.Errorf("got %+v", first)
	}
	if second := b.add(2, 3); second.Surprise != None || second.Added != 1 || len(second.Entry.Foreign) > 0 || second.Entry.Rows != 5 {
		t.Errorf("got %+v", second)
	}
}

func TestAShortfallSaysWhetherItsOutputWasHarmed(t *testing.T) {
	b := newBench(t, compress.None(), format.Deduplication{})
	b.add(1)
	for _, harmed := range []bool{false, true} {
		parts := b.parts(1, 2)
		shortfalls, err := b.Compare(t.Context(), parts, nil)
		if shortfall, short := shortfalls[parts[0]]; err != nil || !short || shortfall.Harmed != harmed {
			t.Errorf("got %+v, %v", shortfalls, err)
		}
		b.must(os.RemoveAll(filepath.Join(b.root, hour)))
	}
}

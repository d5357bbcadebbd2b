package ingest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// alike is a source whose files all have the same content.
type alike struct {
	source.Source
	content []byte
}

func (a alike) Open(context.Context, source.Object) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(a.content)), nil
}

func TestTheNextBatchIsConvertedDuringACommitInTheMemoryOfTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		template, err := route.New(route.Options{})
		check(t, err)
		var files []*source.File
		for i := range int64(50) {
			files = append(files, &source.File{Object: source.Object{Path: fmt.Sprint(i)}, Start: i, End: i})
		}
		var converted atomic.Int64
		reader := Reader{
			Source: alike{content: avrotest.File{Schema: avrotest.NumberedSchema}.Bytes(avrotest.Numbered("p", "u", 0, 1))},
			Topic:  "t", Format: format.CSV{}, Template: template, Space: &rows.Space{Memory: 1 << 20}, Threads: 1,
			Timed: func(phase string, _ time.Time) {
				if phase == "convert" {
					converted.Add(1)
				}
			},
		}
		var got []int64
		check(t, reader.InBatches(t.Context(), files, Batching{Rows: 20, Bytes: 1 << 20, Use: func(_ context.Context, b *Batch) error {
			synctest.Wait()
			got = append(got, converted.Load())
			b.FreeRows()
			synctest.Wait()
			got = append(got, converted.Load())
			return nil
		}}))
		// Two more than a batch has room for may be under way.
		if got[0] != 22 || got[1] < 40 || got[1] > 42 {
			t.Errorf("converted %d files before the first batch of 20 was freed, and %d after", got[0], got[1])
		}
	})
}
